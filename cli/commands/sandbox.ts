import { type Command, Option } from 'commander';
import { once } from 'node:events';
import { count } from '../../model/text.js';
import type { SandboxInfo } from '../../sandbox/info.js';
import { type RealNodeFlags, realNodesOf, withRealNodeFlags } from '../demo/real-node-flags.js';
import { notEmpty, repeated, withExamples } from '../flags.js';
import { untilInterrupted } from '../interruption.js';
import { sandboxExports } from '../shell.js';
import { note, print } from '../terminal.js';

interface Flags extends RealNodeFlags {
  dir?: string;
  runCommands?: boolean;
  context?: string;
  notify?: string[];
  recoveryHook?: string[];
}

export function register(program: Command): void {
  const command = program
    .command('sandbox')
    .description('Run Kubernetes, Temporal and a worker here, until Ctrl-C')
    .option('--run-commands', "run each container's command as a local process, with no image and no isolation")
    .addOption(
      new Option('--context <name>', 'start only Temporal and a worker, for this context of your kubeconfig')
        .argParser(notEmpty)
        .conflicts('runCommands'),
    )
    .option('--notify <name=url>', 'as for `jobset worker`; repeatable', repeated)
    .option('--recovery-hook <name=queue/type>', 'as for `jobset worker`; repeatable', repeated)
    .option('--dir <folder>', 'where its data is kept (default: ~/.local/state/temporal-jobset/sandbox)', notEmpty)
    .action(run);
  withExamples(withRealNodeFlags(command), {
    'Simulated pods, which succeed after a second': 'jobset sandbox',
    'Real containers, on two nodes of this machine': 'jobset sandbox --real-nodes 2 --load-image train.tar',
    'Real pods, in a cluster that you have': 'jobset sandbox --context kind-kind',
  });
}

async function run(flags: Flags): Promise<void> {
  const { readReceiversAndHooks } = await import('../../worker/settings.js');
  readReceiversAndHooks(flags);
  const { startSandbox } = await import('../../sandbox/sandbox.js');
  const signal = untilInterrupted();
  const sandbox = await startSandbox({ ...flags, realNodes: realNodesOf(flags), log: note, signal }).catch(
    (error: unknown) => {
      if (!signal.aborted) throw error;
    },
  );
  if (!sandbox) return;

  const { info } = sandbox;
  note('');
  note(`The sandbox is ready. Pods ${howPodsRun(info)}.`);
  note(`Temporal UI:    ${info.uiAddress}`);
  note(`Data and logs:  ${info.dir}`);
  note('Ctrl-C stops it. To use it, paste this into another terminal:');
  note('');
  print(sandboxExports(info));

  if (!signal.aborted) await once(signal, 'abort');
  await sandbox.stop();
  note('The sandbox has stopped. Its data is kept.');
}

function howPodsRun({ context, realNodes, runCommands }: SandboxInfo): string {
  if (context) return `run in the cluster of the context ${context}`;
  if (realNodes) return `run as containers on ${count(realNodes, 'real node')}`;
  return runCommands ? 'run their commands as local processes, with no isolation' : 'are simulated';
}
