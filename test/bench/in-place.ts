/** Restarts in place: the controller's part with simulated pods, and the whole of one on real nodes. */
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Kube } from '../../kube/client.js';
import { follow } from '../../kube/watch.js';
import { IN_PLACE_ATTEMPT_ANNOTATION } from '../../model/api/names.js';
import { jobSets, pods } from '../../model/api/resources.js';
import { withAgent } from '../../model/render/agent.js';
import { packageFile } from '../../sandbox/paths.js';
import { REAL_FOLDER } from '../../sandbox/real/settings.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { WORKER_IMAGE, workerImage } from '../nodes/worker-image.js';
import { IN_PLACE_JOB, jobSet } from '../support/manifests.js';
import { buildRelease, LATEST_RELEASE } from '../support/release.js';
import { WorkerProcess } from '../support/worker-process.js';
import { atMost, type Finding, noWorse } from './scale.js';
import type { Stage } from './stage.js';
import { type Costs, FOREVER, median, times, type Workload } from './workloads.js';

const SIMULATED = 200;

/** The benchmark plays the agents. For the floor it plays the controller too, on a JobSet that has none. */
async function passBarrier(stage: Stage, isBare: boolean): Promise<Costs> {
  const { kube, namespace } = stage.rig;
  const failurePolicy = { maxRestarts: 1, restartStrategy: 'InPlaceRestart' };
  const w = { ...IN_PLACE_JOB, pods: SIMULATED, simulate: FOREVER };
  if (isBare)
    await stage.create(jobSets, jobSet({ w }, { name: 'bare', failurePolicy, managedBy: 'example.com/nobody' }));
  await stage.create(jobSets, jobSet({ w }, { failurePolicy }));
  await stage.untilAll(1, (job) => job.ready);
  const names = (await kube.list(pods, { namespace })).items.map(({ metadata }) => metadata.name);
  const annotate = (key: string, attempt: number, some: string[]) =>
    Promise.all(some.map((name) => stage.patch(pods, name, { metadata: { annotations: { [key]: `${attempt}` } } })));

  const statuses = new Map();
  const changed = ({ metadata, status }: any) => (statuses.set(metadata.name, status), stage.emit('change'));
  const done = new AbortController();
  void follow(
    kube,
    jobSets,
    { namespace },
    { listed: (all) => all.forEach(changed), changed },
    { signal: done.signal },
  );
  const reach = async (name: string, status: object) => {
    if (name === 'bare') await kube.patch(jobSets, { namespace, name, subresource: 'status' }, 'merge', { status });
    return stage.until(() => Object.entries(status).every(([field, value]) => statuses.get(name)?.[field] === value));
  };
  const restart = async (name: string, key: string) => {
    await annotate(key, 0, names);
    await reach(name, { currentInPlaceRestartAttempt: 0 });
    await sleep(2000);
    return stage.measure(name === 'js' ? [name] : [], async () => {
      await annotate(key, 1, names.slice(0, 1));
      await reach(name, { previousInPlaceRestartAttempt: 0 });
      await annotate(key, 1, names.slice(1));
      return reach(name, { currentInPlaceRestartAttempt: 1 });
    });
  };
  const cost = await (isBare ? restart('bare', 'example.com/attempt') : restart('js', IN_PLACE_ATTEMPT_ANNOTATION));
  done.abort();
  return { barrier: cost };
}

export const barrier: Workload = {
  run: (stage) => passBarrier(stage, false),
  floor: (stage) => passBarrier(stage, true),
};

const [RANKS, IN_PLACE, BLOCKING] = [8, 10, 3];
const PATIENCE_MS = 300_000;

/** Each rank writes its agent's memory as it starts, and rank 0 fails when something is written to the pipe. */
const SCRIPT = `
  trap 'exit 143' TERM
  echo $(grep -E '^(VmRSS|RssAnon)' /proc/$PPID/status) >> /shared/starts
  if [ $JOB_COMPLETION_INDEX = 0 ]; then cat /shared/crash; else sleep 3600; fi &
  wait; exit 1`;

export async function onRealNodes(): Promise<Finding[]> {
  const dir = mkdtempSync(join(tmpdir(), 'jobset-bench-'));
  const realNodes = { count: 2, images: [await workerImage(console.error)], hostPaths: [] };
  const sandbox = await startSandbox({ dir, realNodes, worker: false });
  const { info } = sandbox;
  const kube = new Kube({ kubeconfig: info.kubeconfig });
  const kubectl = (...args: string[]) =>
    execFileSync(join(info.bin, 'kubectl'), ['--kubeconfig', info.kubeconfig, '--cache-dir', dir, ...args]);
  const [starts, crash] = ['starts', 'crash'].map((name) => join(dir, REAL_FOLDER, 'volumes', name)) as [
    string,
    string,
  ];
  let worker: WorkerProcess | undefined;
  const lines = () => readFileSync(starts, 'utf8').split('\n').slice(0, -1);

  const restarts = async (manifest, count: number, release?: string) => {
    const env = { KUBECONFIG: info.workerKubeconfig, TEMPORAL_ADDRESS: info.temporalAddress };
    worker = new WorkerProcess('worker', ['--task-queue', release ?? 'present'], env, release && buildRelease(release));
    await worker.ready;
    writeFileSync(starts, '');
    chmodSync(starts, 0o666);
    const untilStarts = async (wanted: number) => {
      const from = performance.now();
      while (lines().length < wanted * RANKS) {
        if (performance.now() - from > PATIENCE_MS) throw new Error('the ranks do not start');
        await sleep(5);
      }
      return (performance.now() - from) / 1000;
    };
    await kube.create(jobSets, { namespace: 'default' }, manifest);
    await untilStarts(1);
    const seconds: number[] = [];
    while (seconds.length < count) {
      await sleep(3000);
      await writeFile(crash, '');
      seconds.push(await untilStarts(seconds.length + 2));
    }
    kubectl('delete', 'jobset', 'js', '--cascade=foreground');
    await worker.terminate();
    return seconds;
  };

  try {
    execFileSync('mkfifo', [crash]);
    kubectl('apply', '-f', packageFile('deploy/agent.yaml'));
    const main = {
      name: 'main',
      image: 'busybox',
      command: ['sh', '-c', SCRIPT],
      volumeMounts: [{ name: 'shared', mountPath: '/shared' }],
    };
    const pod = { containers: [main], volumes: [{ name: 'shared', hostPath: { path: '/var/volumes' } }] };
    const manifest = jobSet(
      { w: { pods: RANKS, pod } },
      { failurePolicy: { maxRestarts: 99, restartStrategy: 'BlockingRestart' } },
    );
    const blocking = median(await restarts(manifest, BLOCKING));
    const { manifest: withAgents } = withAgent(manifest, { image: WORKER_IMAGE, inPlace: true });
    const released = await restarts(withAgents, IN_PLACE, LATEST_RELEASE);
    const inPlace = await restarts(withAgents, IN_PLACE);
    const [resident, own] = times(2, (i) => (Number(lines().at(-1)!.match(/\d+/g)![i]) / 1024).toFixed(0));
    const each = inPlace.map((seconds) => seconds.toFixed(2)).join(', ');
    const subject = `${RANKS} pods on real nodes, in place`;
    return [
      atMost(`${subject}: from an exit until all run again`, median(inPlace), 1.5, ' s', each),
      noWorse(subject, 1000 * median(inPlace), 1000 * median(released), 'ms'),
      atMost(
        `${subject}: against a blocking restart`,
        median(inPlace) / blocking,
        0.25,
        ' x',
        `${blocking.toFixed(1)} s`,
      ),
      atMost('Resident memory of an agent', Number(resident), 100, ' MiB', `${own} of them not of files`),
    ];
  } finally {
    await worker?.terminate();
    kube.close();
    await sandbox.stop();
    rmSync(dir, { recursive: true, force: true });
  }
}
