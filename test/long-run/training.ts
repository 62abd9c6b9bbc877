/** examples/training on real nodes, with the script's own record of its steps. */
import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { COMPLETION_INDEX, Label } from '../../model/api/names.js';
import { configMaps } from '../../model/api/resources.js';
import { withAgent } from '../../model/render/agent.js';
import { withTorch } from '../../sandbox/pytorch.js';
import { packageFile } from '../../worker/package-file.js';
import { additionsTo, running, shell } from '../nodes/containers.js';
import { WORKER_IMAGE } from '../nodes/worker-image.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';

const PATIENCE_MS = 300_000;

export interface Shape {
  steps: number;
  /** Without the annotation. */
  plain?: boolean;
  agent?: boolean;
  /** Each rank is a Job, so that the Job controller stops no rank for another. */
  apart?: boolean;
}

export async function startTraining(scene: Scene, { steps, plain, agent, apart }: Shape) {
  const { kube, namespace, stream } = scene;
  stream.patienceMs = PATIENCE_MS;
  const example = readFileSync(packageFile('examples/training/jobset.yaml'), 'utf8');
  const [code, written] = parseAllDocuments(example).map((document) => document.toJS());
  code.data['recorded.py'] = readFileSync(new URL('recorded.py', import.meta.url), 'utf8');
  await kube.create(configMaps, { namespace }, code);

  const [role] = written.spec.replicatedJobs;
  const pod = role.template.spec.template;
  const [main] = pod.spec.containers;
  const { env, volumeMounts } = shell('');
  main.args[0] = main.args[0].replace('train.py', 'recorded.py');
  main.env.push(...env, { name: 'STEPS', value: String(steps) });
  main.volumeMounts.push(...volumeMounts);
  pod.spec = withTorch({ ...pod.spec, volumes: running({}, { pod: pod.spec }).pod.volumes });
  if (plain) delete written.metadata.annotations;
  if (apart) {
    Object.assign(role, { replicas: 2 });
    Object.assign(role.template.spec, { parallelism: 1, completions: 1 });
    const index = { fieldRef: { fieldPath: `metadata.labels['${Label.jobIndex}']` } };
    pod.spec.containers[0].env.push({ name: 'JOB_COMPLETION_INDEX', valueFrom: index }, { name: 'LINGER', value: '2' });
  }
  if (agent) await scene.kubectl(['apply', '-f', packageFile('deploy/agent.yaml')]);
  const manifest = agent ? withAgent(written, { image: WORKER_IMAGE, inPlace: true }).manifest : written;

  const { shared, setNode } = additionsTo(scene);
  const read = (name: string) =>
    shared.lines(name).map((line) => {
      const [at, rank, pid, ...words] = line.split(' ');
      return { at: Number(at), rank: Number(rank), pid: pid!, text: words.join(' ') };
    });
  const done = () =>
    read('printed').flatMap(({ at, text }) => {
      const [, step, seconds] = /^step (\d+).* in (\S+) s$/.exec(text) ?? [];
      return step ? { at, step: Number(step), seconds: Number(seconds) } : [];
    });

  const training = {
    submittedAt: Date.now(),
    run: undefined as unknown as Run,
    setNode,
    read,
    done,
    submit: async () => void (training.run = await scene.submit(manifest)),
    /** The time that each step took when it was last done. */
    keptSeconds: () =>
      [...new Map(done().map(({ step, seconds }) => [step, seconds])).values()].reduce((a, b) => a + b),
    weights: () => read('printed').find(({ text }) => text.startsWith('weights'))?.text,
    /** Until the ranks that run now, which started after `since`, have done some steps and come to `step`. */
    untilTraining: (since: number, step = 0, patienceMs?: number) =>
      scene.until(
        `it trains on to step ${step}`,
        () => {
          const startedAt = read('started').at(-1)?.at ?? 0;
          const fresh = done().filter(({ at }) => at > startedAt);
          return startedAt > since && fresh.length >= 15 && fresh.at(-1)!.step >= step;
        },
        patienceMs,
      ),
    /** The pod of rank 1. */
    victim: () =>
      training.run
        .pods()
        .findLast(
          ({ metadata: { labels, deletionTimestamp }, status }) =>
            labels[apart ? Label.jobIndex : COMPLETION_INDEX] === '1' &&
            status.phase === 'Running' &&
            !deletionTimestamp,
        ),
    signal: (name: string) => {
      const { pid } = read('started').findLast(({ rank }) => rank === 1)!;
      return scene.kubectl(['exec', training.victim().metadata.name, '-c', 'main', '--', 'kill', `-${name}`, pid]);
    },
  };
  await training.submit();
  return training;
}

export type Training = Awaited<ReturnType<typeof startTraining>>;
