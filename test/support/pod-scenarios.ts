/** One set of pods, with what their statuses must say. Real kubelets and the stand-in both run it. */
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { randomBytes } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { pods } from '../../model/api/resources.js';
import { ensureNamespace } from '../../sandbox/namespace.js';
import { prefixed, SANDBOX } from './manifests.js';
import { sandbox } from './sandbox.js';
import { Stream } from './stream.js';

const sh = (script, fields = {}) => ({ name: 'main', image: 'busybox', command: ['sh', '-c', script], ...fields });
const POLITE = 'trap "exit 143" TERM; echo up; sleep 1000 & wait';
const MISSING_IMAGE = sh('true', { image: 'missing.invalid/train:1' });

interface Scenario {
  main: object;
  spec?: object;
  /** What the stand-in is told in place of the command, where the cause takes a real node. */
  simulate?: object;
  /** It is deleted once it has logged a line, or once its container waits. */
  deleteWhen?: 'logged' | 'waiting';
  /** Its deadline is set once it has shown the first summary. */
  expires?: boolean;
  /** At the end: its log, or the status with which that is refused. */
  log?: string | number;
  /** Summaries that it must show, in this order. One with a final phase must be its last. */
  shows: (string | RegExp)[];
}

const SCENARIOS: Record<string, Scenario> = {
  succeeds: { main: sh('true'), shows: ['Succeeded; main exited 0 Completed'] },
  fails: { main: sh('echo last words; exit 3'), log: 'last words\n', shows: ['Failed; main exited 3 Error'] },
  'cannot start its command': {
    main: { ...sh(''), command: ['no-such-program'] },
    shows: ['Failed; main exited 128 StartError'],
  },
  'has an init container that fails': {
    main: sh('true'),
    spec: { initContainers: [sh('exit 4', { name: 'first' })] },
    log: 400,
    shows: ['Failed; first exited 4 Error; main waits PodInitializing'],
  },
  'fails beside a sidecar': {
    main: sh('sleep 2; exit 3'),
    spec: { initContainers: [sh(POLITE, { name: 'side', restartPolicy: 'Always' })] },
    shows: ['Failed; side exited 143 Error; main exited 3 Error'],
  },
  'crashes again and again': {
    main: sh('exit 2'),
    spec: { restartPolicy: 'OnFailure' },
    shows: ['Running; main waits CrashLoopBackOff, last exited 2 Error'],
  },
  'runs out of memory': {
    main: sh('sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M', { resources: { limits: { memory: '32Mi' } } }),
    simulate: { 'exit-reason': 'OOMKilled' },
    shows: ['Failed; main exited 137 OOMKilled'],
  },
  'fails its liveness probe': {
    main: sh(POLITE, { livenessProbe: { exec: { command: ['false'] }, initialDelaySeconds: 2, periodSeconds: 1 } }),
    simulate: { 'exit-code': 143 },
    shows: ['Failed; main exited 143 Error'],
  },
  'outgrows its volume': {
    main: sh(`head -c 3000000 /dev/zero > /data/big; ${POLITE}`, { volumeMounts: [{ name: 'v', mountPath: '/data' }] }),
    spec: { volumes: [{ name: 'v', emptyDir: { sizeLimit: '1Mi' } }] },
    simulate: { 'pod-reason': 'Evicted', 'exit-code': 143 },
    // A busy kubelet may evict the pod before it has called it Running, and remove its container before it has read the
    // exit code.
    shows: [
      /^(Running|Pending) ready; main runs$/,
      /^Failed Evicted; main exited (143 Error$|137 ContainerStatusUnknown)/,
    ],
  },
  'does not fit its node': {
    main: sh('true', { resources: { requests: { cpu: '10000' } } }),
    spec: { nodeName: 'node-0' },
    simulate: { 'pod-reason': 'OutOfcpu' },
    log: 400,
    shows: ['Failed OutOfcpu'],
  },
  'passes its deadline': {
    main: sh(POLITE),
    expires: true,
    shows: ['Running ready; main runs', 'Failed DeadlineExceeded; main exited 143 Error'],
  },
  'passes its deadline before it starts': {
    main: MISSING_IMAGE,
    simulate: { 'waiting-reason': 'ErrImagePull' },
    expires: true,
    log: 400,
    shows: ['Pending; main waits ErrImagePull', 'Failed DeadlineExceeded; main exited 137 ContainerStatusUnknown'],
  },
  'lacks its ConfigMap': {
    main: sh('true', { envFrom: [{ configMapRef: { name: 'missing' } }] }),
    shows: ['Pending; main waits CreateContainerConfigError'],
  },
  'lacks its image': {
    main: MISSING_IMAGE,
    simulate: { 'waiting-reason': 'ErrImagePull' },
    shows: ['ErrImagePull', 'ImagePullBackOff', 'ErrImagePull'].map((reason) => `Pending; main waits ${reason}`),
  },
  'is deleted and stops': { main: sh(POLITE), deleteWhen: 'logged', shows: ['Failed; main exited 143 Error'] },
  'is deleted and exits with 0': {
    main: sh(POLITE.replace('143', '0')),
    deleteWhen: 'logged',
    shows: ['Succeeded; main exited 0 Completed'],
  },
  'is deleted and has to be killed': {
    main: sh('trap "" TERM; echo up; sleep 1000'),
    spec: { terminationGracePeriodSeconds: 2 },
    deleteWhen: 'logged',
    shows: ['Failed; main exited 137 Error'],
  },
  'is deleted before it starts': {
    main: MISSING_IMAGE,
    simulate: { 'waiting-reason': 'ErrImagePull' },
    deleteWhen: 'waiting',
    shows: ['Failed; main exited 137 ContainerStatusUnknown'],
  },
};

/** The fields that the product reads. */
function summary({ status }) {
  const holds = (wanted) => status.conditions?.some(({ type, status }) => type === wanted && status === 'True');
  const exit = ({ exitCode, reason }) => `exited ${exitCode} ${reason}`;
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].map(
    ({ name, state: { waiting, terminated }, lastState }) =>
      `${name} ${terminated ? exit(terminated) : waiting ? `waits ${waiting.reason}` : 'runs'}` +
      (lastState?.terminated ? `, last ${exit(lastState.terminated)}` : ''),
  );
  const pod = [status.phase, status.reason, holds('Ready') && 'ready', holds('DisruptionTarget') && 'disrupted'];
  return [pod.filter(Boolean).join(' '), ...containers].join('; ');
}

const fits = (line, wanted) => (wanted instanceof RegExp ? wanted.test(line) : line === wanted);

/** Defines the tests. On the stand-in, `namespace` must be one that runs commands. */
export function testPodScenarios(namespace: string) {
  const { info } = sandbox();
  const kube = new Kube({ kubeconfig: info.kubeconfig });
  const made: string[] = [];
  let stream: Stream;
  beforeAll(async () => {
    await ensureNamespace(info, namespace);
    stream = await Stream.open(kube, namespace);
  });
  afterAll(async () => {
    const left = stream.existing('Pod').filter(({ metadata }) => made.includes(metadata.uid));
    await Promise.all(left.map(({ metadata }) => kube.delete(pods, metadata)));
    stream.close();
    kube.close();
  });

  test.concurrent.each(Object.entries(SCENARIOS))('a pod that %s', async (_, scenario) => {
    const { main, spec, deleteWhen, expires, log, shows } = scenario;
    const simulate = info.realNodes ? undefined : scenario.simulate;
    const { metadata } = await kube.create(
      pods,
      { namespace },
      {
        metadata: { name: `pod-${randomBytes(4).toString('hex')}`, annotations: prefixed(SANDBOX, simulate) },
        spec: { restartPolicy: 'Never', containers: [simulate ? { ...main, command: undefined } : main], ...spec },
      },
    );
    made.push(metadata.uid);
    const changes = () => stream.changes.filter(({ object }) => object.metadata.uid === metadata.uid);
    const story = () =>
      changes()
        .map(({ object }) => summary(object))
        .filter((line, i, all) => line !== all[i - 1]);
    const shown = () =>
      story().reduce((found, line) => (fits(line, shows[found.length]) ? [...found, line] : found), [] as string[]);

    const readLog = () => kube.stream(pods, { ...metadata, subresource: 'log' }).then(text);

    if (expires) {
      await stream.until(`it shows ${shows[0]}`, () => shown().length > 0);
      await kube.patch(pods, metadata, 'merge', { spec: { activeDeadlineSeconds: 1 } });
    }
    if (deleteWhen) {
      const logged = () => unless([400, 404], readLog());
      const waits = () => story().some((line) => line.includes('ErrImagePull'));
      await stream.until(`it has ${deleteWhen}`, deleteWhen === 'logged' ? logged : waits);
      await kube.delete(pods, metadata);
      await stream.until('it is gone', () => changes().at(-1)!.type === 'DELETED');
    }
    await stream.until('it shows what it should', () => shown().length === shows.length, 90_000).catch(() => undefined);
    expect(shown().length === shows.length ? shows : story()).toEqual(shows);
    if (/^(Succeeded|Failed)/.test(shown().at(-1)!))
      expect(story().filter((line) => fits(line, shows.at(-1)))).toContain(story().at(-1));
    if (log) expect(await readLog().catch(({ code }) => code)).toBe(log);
  });
}
