/** Evicts a rank, and then has a node warn. Gives how soon all ranks were signalled, and the steps done again. */
import { evict } from '../support/gang.js';
import type { Scene } from '../support/scene.js';
import { setCondition } from '../support/unattended.js';
import { startTraining } from './training.js';

export async function playDrains(scene: Scene, agent: boolean) {
  const training = await startTraining(scene, { steps: 100_000, agent, apart: true });
  const { run, victim, done, read, untilTraining } = training;
  const redone = () => done().length - new Set(done().map(({ step }) => step)).size;
  const results: { name: string; agent: boolean; ms: number; redone: number }[] = [];
  await untilTraining(0);
  for (const name of ['drain', 'warning']) {
    const [pod, before] = [victim(), redone()];
    const node = pod.spec.nodeName;
    if (name === 'warning') scene.harms.push({ reason: 'NodeWarning', attempt: 1, node });
    const at = Date.now();
    await (name === 'drain' ? evict(run, pod) : setCondition(scene.kube, node, 'GpuMemWatch', 'True'));
    await untilTraining(at).finally(() => setCondition(scene.kube, node, 'GpuMemWatch', 'False'));
    const times = [0, 1].map(
      (rank) => read('signalled').find((each) => each.rank === rank && each.at >= at)?.at ?? Infinity,
    );
    results.push({ name, agent, ms: Math.max(...times) - at, redone: redone() - before });
    console.error(`  ${JSON.stringify(results.at(-1))}`);
  }
  const { restartsUsed } = await run.status();
  if (restartsUsed !== 0) throw new Error(`${restartsUsed} restarts were counted`);
  await run.delete();
  await run.untilDeleted();
  return results;
}
