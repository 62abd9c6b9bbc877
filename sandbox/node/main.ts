/** The process that stands in for the sandbox's nodes. Its one argument is its settings, as JSON. */
import { Kube } from '../../kube/client.js';
import { ProcessGroups } from '../process-groups.js';
import { commandRuntime } from './commands.js';
import { Kubelet } from './kubelet.js';
import type { Runtime } from './runtime.js';
import { type NodeSettings, runsCommandsIn } from './settings.js';
import { simulate } from './simulation.js';

const settings = JSON.parse(process.argv[2] ?? '') as NodeSettings;
const { kubeconfig, dir, runCommands } = settings;
const kube = new Kube({ kubeconfig, rate: 5000, concurrency: 32 });
const groups = runCommands ? new ProcessGroups() : undefined;
const runCommand = groups && commandRuntime(kube, dir, groups);

const runtime: Runtime = (launch) => {
  const allowed = runsCommandsIn(runCommands, launch.live.pod.metadata.namespace);
  // With no command of its own a container would run its image's, and there is no image.
  return runCommand && allowed && launch.container.command ? runCommand(launch) : Promise.resolve(simulate(launch));
};

const stopping = new AbortController();
process.once('SIGTERM', () => {
  stopping.abort();
  void Promise.resolve(groups?.close()).then(() => process.exit());
});

await new Kubelet(kube, runtime, settings, stopping.signal).start();
console.log('node ready');
