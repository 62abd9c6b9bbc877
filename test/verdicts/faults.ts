/** Plays one fault on one rank, and sets the verdict beside the truth. */
import { nodes } from '../../model/api/resources.js';
import { evict } from '../support/gang.js';
import { SANDBOX } from '../support/manifests.js';
import type { Scene } from '../support/scene.js';
import { type Play, startGang, untilTraining } from './gang.js';

/** The kind of each fault. */
export const FAULTS = {
  exception: 'program',
  sleep: 'hang',
  drain: 'disruption',
  SIGKILL: 'program',
  SIGSTOP: 'hang',
  'skipped collective': 'hang',
  'out of memory': 'program',
  'stuck loader': 'hang',
  'dead node': 'node',
  'frozen node': 'node',
};

/** A hang is noticed and explained in each of these ways in turn. */
const WAYS: Partial<Play>[] = [
  { noticedBy: 'progress-timeout', agent: 'stacks' },
  { noticedBy: 'peers' },
  { noticedBy: 'progress-timeout', agent: 'in place' },
  { noticedBy: 'peers', agent: 'stacks' },
];

export function playOf(name: string, round: number, victim: number): Play {
  const way = WAYS[round % WAYS.length]!;
  // Logs cannot show which rank went to the wrong collective. A stopped one shows by not stopping.
  if (name === 'skipped collective')
    return { name, victim, noticedBy: 'progress-timeout', agent: way.agent ?? 'stacks' };
  if (name === 'SIGSTOP' && round % 4 === 3) return { name, victim, noticedBy: 'progress-timeout' };
  if (FAULTS[name] === 'hang') return { name, victim, ...way };
  // The peers of a node that falls silent wait until their timeout.
  if (FAULTS[name] === 'node')
    return { name, victim, ...(round % 2 ? { options: { 'node-failure-timeout': '5s' } } : { noticedBy: 'peers' }) };
  return { name, victim, agent: round % 4 === 2 ? 'in place' : undefined };
}

export async function playFault(scene: Scene, play: Play) {
  const { kube, namespace, harms } = scene;
  const { run, pod } = await startGang(scene, play);
  const [name, node] = [pod.metadata.name, pod.spec.nodeName];
  const setDown = (down: string | null) =>
    kube.patch(nodes, { name: node }, 'merge', { metadata: { annotations: { [`${SANDBOX}down`]: down } } });
  const kind = FAULTS[play.name];
  if (kind === 'hang') harms.push({ reason: 'NoProgress', attempt: 0 });
  if (kind === 'node' || kind === 'disruption') await untilTraining(run);
  if (kind === 'disruption') await evict(run, pod);
  if (kind === 'node') {
    harms.push({ reason: 'NodeLost', attempt: 0 });
    await setDown(play.name === 'dead node' ? 'true' : 'frozen');
  }

  const causeOf = async () => (await run.status()).attempts[0]?.cause;
  await run.until(async () => (await causeOf())?.kind, 'there is a verdict');
  const first = (await causeOf())!;
  // The verdict is judged once no more evidence can come: when the pods are gone, or their node is known to be lost.
  if (kind === 'node') {
    await run.until(async () => (await kube.get(nodes, { name: node }))!.spec?.taints, 'the node is not Ready');
    await run.until(async () => (await causeOf())?.kind === 'node', 'the node is named', 40_000).catch(() => undefined);
    await setDown(null);
    await run.until(async () => !(await kube.get(nodes, { name: node }))!.spec?.taints, 'the node is back');
  }
  if (play.agent !== 'in place') await run.untilGone();
  if (!(await causeOf())!.pod) await run.untilQuiet(2000);
  const { attempts, avoidedNodes = [] } = await run.status();
  const cause = attempts[0]!.cause!;
  const history = (await scene.jobset(['history', 'js', '-n', namespace])).stdout;
  await run.delete();
  await run.untilDeleted();
  const namesHealthy =
    [first.pod, cause.pod].some((each) => each && each !== name) ||
    avoidedNodes.some((each) => kind !== 'node' || each !== node);
  const hasLine =
    !(kind === 'hang' && play.agent && play.name !== 'SIGSTOP') || cause.line?.startsWith('/code/train.py');
  return { node, cause, history, namesHealthy, isRight: cause.pod === name && cause.kind === kind && Boolean(hasLine) };
}
