/** train.py under torchrun, with each of three ranks on a real node of its own. */
import { readFileSync } from 'node:fs';
import { COMPLETION_INDEX } from '../../model/api/names.js';
import { configMaps } from '../../model/api/resources.js';
import { withAgent } from '../../model/render/agent.js';
import { packageFile } from '../../sandbox/paths.js';
import { WORKER_IMAGE } from '../nodes/worker-image.js';
import { jobSet } from '../support/manifests.js';
import { TORCH, withTorch } from '../../sandbox/pytorch.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';

export const RANKS = 3;
export const QUIET_SECONDS = 12;
const PATIENCE_MS = 300_000;

export interface Play {
  /** As train.py knows it. */
  name: string;
  victim: number;
  /** Whose timeout notices a hang: the collectives' or ours. */
  noticedBy?: 'peers' | 'progress-timeout';
  agent?: 'stacks' | 'in place';
  steps?: number;
  options?: object;
}

export async function startGang(scene: Scene, { name, victim, noticedBy, agent, steps = 100_000, options }: Play) {
  const { kube, namespace, stream } = scene;
  stream.patienceMs = PATIENCE_MS;
  const data = { 'train.py': readFileSync(new URL('train.py', import.meta.url), 'utf8') };
  await kube.create(configMaps, { namespace }, { metadata: { name: 'code' }, data });
  const settings = {
    PLAY: name,
    VICTIM: victim,
    TIMEOUT: noticedBy === 'peers' ? QUIET_SECONDS : 1800,
    QUIET: QUIET_SECONDS,
    STEPS: steps,
    OMP_NUM_THREADS: 1,
  };
  const main = {
    name: 'main',
    command: [
      'sh',
      '-c',
      `exec ${TORCH}/bin/torchrun --nnodes ${RANKS} --node-rank $JOB_COMPLETION_INDEX --master-addr js-w-0-0.js /code/train.py`,
    ],
    env: Object.entries(settings).map(([name, value]) => ({ name, value: String(value) })),
    volumeMounts: [{ name: 'code', mountPath: '/code' }],
    resources: { limits: { memory: '1Gi' }, requests: { memory: '100Mi' } },
  };
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'gang' } } };
  const pod = withTorch({
    labels: { app: 'gang' },
    containers: [main],
    volumes: [{ name: 'code', configMap: { name: 'code' } }],
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
    terminationGracePeriodSeconds: 10,
  });
  const watched = noticedBy === 'progress-timeout' && {
    'progress-timeout': `${QUIET_SECONDS}s`,
    'progress-pattern': '^step \\d+',
  };
  // The run is held at its first failure, so that the record stays open and no second attempt takes the processors.
  const all = { ...watched, 'hold-on-failure': '1h', 'avoid-node-after': '1', ...options };
  let manifest = jobSet(
    { w: { pods: RANKS, pod } },
    { failurePolicy: { maxRestarts: agent === 'in place' ? 1 : 0 }, options: all },
  );
  if (agent) {
    await scene.kubectl(['apply', '-f', packageFile('deploy/agent.yaml')]);
    ({ manifest } = withAgent(manifest, { image: WORKER_IMAGE, inPlace: agent === 'in place' }));
  }
  const run = await scene.submit(manifest);
  await run.untilReady();
  return { run, pod: run.pods().find(({ metadata }) => metadata.labels[COMPLETION_INDEX] === String(victim)) };
}

export async function untilTraining(run: Run) {
  const [{ metadata }] = run.pods();
  await run.until(async () => (await run.scene.kubectl(['logs', metadata.name])).includes('step 5'), 'it trains');
}
