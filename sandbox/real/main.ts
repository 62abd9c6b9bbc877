/** The process that runs the sandbox's real nodes, in a network namespace of its own. Its argument is its settings. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Kube } from '../../kube/client.js';
import type { Node } from '../../model/api/kubernetes.js';
import { nodes } from '../../model/api/resources.js';
import { SandboxError } from '../errors.js';
import { provideVolumes } from '../node/provisioner.js';
import { SANDBOX_PREFIX } from '../node/settings.js';
import { track } from '../node/track.js';
import { ProcessGroups } from '../process-groups.js';
import { Service, type Site } from '../service.js';
import { applyAddOns, dns, TEMPORAL_PORT } from './add-ons.js';
import { Cgroups } from './cgroups.js';
import { writeImages } from './images.js';
import { becomeRouter } from './network.js';
import { type NodeState, RealNode } from './node.js';
import { relay, serveTunnels } from './relay.js';
import { ClusterIp, REAL_FOLDER, type RealNodeSettings, Socket } from './settings.js';

const settings = JSON.parse(process.argv[2] ?? '') as RealNodeSettings;
const { dir, programs } = settings;
const stopping = new AbortController();
const site: Site = { dir, groups: new ProcessGroups(), log: console.log, signal: stopping.signal };
const kube = new Kube({ kubeconfig: settings.kubeconfig });
const cgroups = new Cgroups();

process.once('SIGTERM', () => void end(0));
await start().catch((error: unknown) => {
  if (stopping.signal.aborted) return;
  console.error(error instanceof SandboxError ? error.message : error);
  return end(1);
});

async function start(): Promise<void> {
  // To the second, as Kubernetes keeps time.
  const since = Math.floor(Date.now() / 1000) * 1000;
  await becomeRouter();
  await relay({ host: ClusterIp.apiServer, port: 443 }, { path: Socket.apiServer });
  await relay({ host: ClusterIp.temporal, port: TEMPORAL_PORT }, { path: Socket.temporal });
  await serveTunnels(Socket.nodes);

  const ownImages = join(dir, REAL_FOLDER, 'images.tar');
  const written = writeImages(ownImages, programs.busybox);
  const boot = async (index: number): Promise<RealNode> => {
    const node = await RealNode.create(site, settings, cgroups, index);
    await node.become('up');
    await written;
    for (const archive of [ownImages, ...settings.images]) await node.load(programs.ctr, archive);
    while (!takesPods(await kube.get(nodes, node), since)) await sleep(100);
    return node;
  };
  const [running] = await Promise.all([
    Promise.all(Array.from({ length: settings.count }, (_, index) => boot(index))),
    written,
    new Service(site, dns(settings)).start(),
    applyAddOns(kube),
    provideVolumes(kube, join(dir, REAL_FOLDER), stopping.signal),
  ]);
  await track(kube, nodes, stopping.signal, (object, deleted) => {
    const node = running.find(({ name }) => name === object.metadata.name);
    // One that an earlier run had is not coming back.
    const change = node ? node.become(wantedState(object)) : !deleted && kube.delete(nodes, object.metadata);
    Promise.resolve(change).catch((error: Error) => console.error(error.message));
  });
  console.log('nodes ready');
}

function takesPods(node: Node | undefined, since: number): boolean {
  const ready = node?.status?.conditions?.find(({ type }) => type === 'Ready');
  const tainted = node?.spec?.taints?.some(({ key }) => /^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(key));
  return ready?.status === 'True' && Date.parse(ready.lastHeartbeatTime ?? '') >= since && !tainted;
}

function wantedState({ metadata }: Node): NodeState {
  const down = metadata.annotations?.[`${SANDBOX_PREFIX}down`];
  return down === 'true' ? 'down' : down === 'frozen' ? 'frozen' : 'up';
}

async function end(code: number): Promise<void> {
  stopping.abort();
  await site.groups.close();
  await cgroups.remove();
  process.exit(code);
}
