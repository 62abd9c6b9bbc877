/** Takes one run through a crash, a hang, a drain, a node's warning and a lost node. */
import { setTimeout as sleep } from 'node:timers/promises';
import { pods } from '../../model/api/resources.js';
import { evict } from '../support/gang.js';
import type { Scene } from '../support/scene.js';
import { setCondition } from '../support/unattended.js';
import { type Shape, startTraining, type Training } from './training.js';

const STEPS = 450;
/** A node that warns dies so much later. */
const WARNING_MS = 10_000;
/** A run without the option that stands still for so long is restarted by hand. */
export const BY_HAND_MS = 60_000;

export const INCIDENTS: Record<string, (training: Training, scene: Scene) => Promise<unknown>> = {
  crash: ({ signal }) => signal('KILL'),
  hang: ({ signal }) => signal('STOP'),
  drain: ({ run, victim }) => evict(run, victim()),
  async warning({ victim, setNode }, { kube, harms }) {
    const node = victim().spec.nodeName;
    harms.push({ reason: 'NodeWarning', node });
    await setCondition(kube, node, 'GpuMemWatch', 'True');
    await sleep(WARNING_MS);
    await setNode(node, 'down');
  },
  async 'lost node'({ victim, setNode }, { harms }) {
    const node = victim().spec.nodeName;
    harms.push({ reason: 'NodeLost', node });
    await setNode(node, 'down');
  },
};

async function restartByHand(training: Training, { kube }: Scene) {
  await training.run.delete();
  await training.run.until(async () => {
    for (const { metadata } of training.run.pods()) await kube.delete(pods, metadata, { gracePeriodSeconds: 0 });
    return training.run.gone && training.run.jobs().length + training.run.pods().length === 0;
  });
  await training.submit();
}

export async function playIncidents(scene: Scene, shape: Omit<Shape, 'steps'>, names = Object.keys(INCIDENTS)) {
  const training = await startTraining(scene, { ...shape, steps: STEPS });
  const met: { name: string; at: number; step: number; byHand: boolean }[] = [];
  await training.untilTraining(0);
  for (const [i, name] of names.entries()) {
    // Between two checkpoints.
    await training.untilTraining(0, 25 + 50 * Math.floor(1 + 1.5 * i));
    const { at, step } = training.done().at(-1)!;
    const attempt = training.run.object.status.restarts;
    const reasons =
      { hang: ['NoProgress'], warning: ['NodeWarning'], 'lost node': ['NoProgress', 'NodeLost'] }[name] ?? [];
    scene.harms.push(...reasons.map((reason) => ({ reason, attempt })));
    console.error(`  ${name} at step ${step}`);
    await INCIDENTS[name]!(training, scene);
    const goesOn = training.untilTraining(at, 0, shape.plain ? BY_HAND_MS : undefined);
    const byHand = await goesOn.then(
      () => false,
      (error: Error) => shape.plain ?? Promise.reject(error),
    );
    if (byHand) await restartByHand(training, scene);
    await training.untilTraining(at, step + 1);
    met.push({ name, at, step, byHand });
  }
  const report = await training.run.result();
  const all = training.done();
  // From the incident until the run is at that step for good, less the time that a step takes anyway.
  const lost = met.map(({ name, at, step, byHand }, i) => {
    const until = met[i + 1]?.at ?? Infinity;
    const later = all.filter((each) => each.at > at && each.at <= until);
    const { step: reached, at: reachedAt } = later.at(-1)!;
    const kept = new Map(later.flatMap((each) => (each.step > step ? [[each.step, each.seconds]] : [])));
    const seconds = (reachedAt - at) / 1000 - [...kept.values()].reduce((a, b) => a + b, 0);
    return { name, seconds, redone: later.length - (reached - step), byHand };
  });
  const goodput = (1000 * training.keptSeconds()) / (Date.parse(report.time!.asOf) - training.submittedAt);
  const history = (await scene.jobset(['history', 'training', '-n', scene.namespace])).stdout;
  const page = (await scene.jobset(['report', 'training', '-n', scene.namespace, '-o', 'html'])).stdout;
  return { page, weights: training.weights(), lost, goodput, report, history };
}
