/** What is made of pods. */
import { describe, expect, test } from '@jest/globals';
import { COMPLETION_INDEX, JOB_UID_LABEL, Label } from '../../model/api/names.js';
import { podsToRead } from '../../model/detectors/hang.js';
import { viewPod } from '../../model/pods/pod-view.js';
import { suspectsOf } from '../../model/pods/suspects.js';
import { describeWait, waitsOf } from '../../model/pods/waits.js';

const at = (second: number) => new Date(Date.UTC(2030, 0, 1, 0, 0, second)).toISOString();

const exit = (exitCode: number, second: number, more = {}) => ({
  terminated: { exitCode, finishedAt: at(second), reason: 'Error', ...more },
});

const pod = (name: string, { job = 'a', index = name, main = {}, sidecar, metadata, status }: any): any => ({
  metadata: {
    name,
    uid: name,
    creationTimestamp: at(0),
    labels: { [JOB_UID_LABEL]: job, [Label.role]: 'w', [COMPLETION_INDEX]: index },
    ...metadata,
  },
  spec: {
    containers: [{ name: 'main' }],
    nodeName: 'n',
    restartPolicy: 'Never',
    initContainers: [{ name: 'proxy', restartPolicy: 'Always' }],
  },
  status: {
    phase: main.state?.terminated ? 'Failed' : 'Running',
    containerStatuses: [{ name: 'main', image: 'app', ...main }],
    initContainerStatuses: sidecar && [{ name: 'proxy', ...sidecar }],
    ...status,
  },
});

describe('the culprit', () => {
  const culprit = (own, others = []) => suspectsOf(own, others)[0]?.witness;

  test('is not a sidecar that was stopped with its pod, though it ends within the same second', () => {
    const failed = pod('p', { main: { state: exit(5, 9) }, sidecar: { state: exit(143, 9) } });
    expect(culprit([failed])).toMatchObject({ container: 'main', exitCode: 5 });
  });

  test('is not a sidecar that crashed once and recovered', () => {
    const recovered = pod('p', { sidecar: { state: { running: {} }, lastState: exit(1, 2) } });
    expect(culprit([recovered, pod('q', { main: { state: exit(7, 9) } })])).toMatchObject({ pod: 'q', exitCode: 7 });
  });

  test('is not a pod that was told to stop, nor one that its Job replaced', () => {
    const metadata = { deletionTimestamp: at(38), deletionGracePeriodSeconds: 30 };
    const pods = [
      pod('stopped', { metadata, main: { state: exit(143, 8) } }),
      pod('replaced', { index: '0', main: { state: exit(1, 2) } }),
      pod('last', { index: '0', metadata: { creationTimestamp: at(3) }, main: { state: exit(2, 8) } }),
    ];
    expect(culprit(pods)).toMatchObject({ pod: 'last' });
  });

  test('of ranks that fail in one second is the one that was killed, in whichever Job', () => {
    const killed = pod('killed', { job: 'b', main: { state: exit(137, 9, { reason: 'OOMKilled' }) } });
    expect(culprit([pod('echo', { main: { state: exit(1, 9) } })], [killed] as any)).toMatchObject({ pod: 'killed' });
  });

  test("has the kubelet's words apart from the container's own", () => {
    const never = pod('p', { main: { state: exit(128, 0, { reason: 'StartError', message: 'no such file' }) } });
    expect(culprit([never])).toMatchObject({ podMessage: 'no such file', terminationMessage: undefined });
    const told = pod('p', { main: { state: exit(1, 0, { message: 'bad shard' }) } });
    expect(culprit([told])).toMatchObject({ podMessage: undefined, terminationMessage: 'bad shard' });
  });
});

test('pods that wait for one cause are one line, and a trouble comes before an ordinary wait', () => {
  const waiting = (name: string, reason: string) =>
    viewPod(pod(name, { main: { state: { waiting: { reason } } }, status: { phase: 'Pending' } }));
  const pods = [
    ...['x1', 'x2', 'x3'].map((name) => waiting(name, 'ContainerCreating')),
    waiting('y2', 'ErrImagePull'),
    waiting('y1', 'ImagePullBackOff'),
  ];
  expect(waitsOf([{ uid: 'a', name: 'a', parallelism: 5, pods }], () => undefined).map(describeWait)).toEqual([
    '2 pods, such as y1: ImagePullBackOff: container main: cannot pull app',
    '3 pods, such as x1: ContainerCreating: container main is being created, or its image pulled',
  ]);
});

test('logs are read for progress from the lowest ranks on, each role in its turn', () => {
  const views = (role: string, count: number) =>
    Array.from({ length: count }, (_, i) => ({ ...viewPod(pod(`${role}-${count - 1 - i}`, {})), role }));
  const all = [...views('w', 100), ...views('x', 2)];
  expect(
    podsToRead(all, undefined)
      .slice(0, 8)
      .map(({ name }) => name),
  ).toEqual('w-0 x-0 w-1 x-1 w-2 w-3 w-4 w-5'.split(' '));
  expect(podsToRead(all, 'x').map(({ name }) => name)).toEqual(['x-0', 'x-1']);
});

test("a sidecar's restarts are not the program's", () => {
  expect(viewPod(pod('p', { main: { restartCount: 1 }, sidecar: { restartCount: 9 } })).containerRestarts).toBe(1);
});

test('a pod whose containers have all exited is left to end by itself, so that its log stays', () => {
  const exited = { name: 'main', state: { terminated: { exitCode: 0 } } };
  const viewOf = (...containerStatuses: object[]) =>
    viewPod({
      metadata: { name: 'p' },
      spec: { nodeName: 'n', containers: [{ name: 'main' }] },
      status: { phase: 'Running', containerStatuses },
    } as any);
  expect(viewOf(exited)).toMatchObject({ finished: true, onlyProxies: false });
  expect(viewOf(exited, { name: 'istio-proxy', state: { running: {} } })).toMatchObject({
    finished: true,
    onlyProxies: true,
  });
});
