/** The stand-in for nodes keeps the kubelet's contract, as seen through the API server. */
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { get } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { follow } from '../../kube/watch.js';
import type { Pod } from '../../model/api/kubernetes.js';
import { Label } from '../../model/api/names.js';
import { claims, jobs, namespaces, nodes, pods } from '../../model/api/resources.js';
import { ensureNamespace } from '../../sandbox/namespace.js';
import { testPodScenarios } from '../support/pod-scenarios.js';
import { isRunning } from '../support/process-table.js';
import { sandbox } from '../support/sandbox.js';

const kube = new Kube({ kubeconfig: sandbox().info.kubeconfig });
const unique = (prefix) => `${prefix}-${randomBytes(4).toString('hex')}`;
const SIMULATED = unique('node');
const DEFAULTS = unique('node-defaults');
const COMMANDS = 'run-commands';
const done = new AbortController();
setMaxListeners(0, done.signal);
const seen: { pod: Pod; deleted: boolean }[] = [];

beforeAll(async () => {
  for (const namespace of [SIMULATED, DEFAULTS, COMMANDS]) {
    await ensureNamespace(sandbox().info, namespace);
    await new Promise((listed) => {
      const follower = { listed, changed: (pod, deleted) => seen.push({ pod, deleted }) };
      void follow(kube, pods, { namespace }, follower, { signal: done.signal });
    });
  }
});

afterAll(async () => {
  done.abort();
  for (const name of [SIMULATED, DEFAULTS]) {
    await kube.delete(namespaces, (await kube.get(namespaces, { name }))!.metadata);
  }
  kube.close();
});

async function until<T>(look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (;;) {
    const found = await look();
    if (found) return found;
    await sleep(25, undefined, { signal: done.signal });
  }
}

const steering = (script) =>
  Object.fromEntries(Object.entries(script).map(([key, value]) => [`sandbox.temporal-jobset.dev/${key}`, value]));
const main = (pod): any => pod.status.containerStatuses?.[0];
const condition = (pod, type) => pod.status.conditions?.find((each) => each.type === type);
const isReady = (pod) => condition(pod, 'Ready')?.status === 'True';
const shell = (script, name = 'main') => ({ name, image: 'none', command: ['sh', '-c', script] });

async function start(script, spec = {}, { namespace = SIMULATED, labels = {} } = {}) {
  const { metadata } = await kube.create(
    pods,
    { namespace },
    {
      metadata: { name: unique('pod'), annotations: steering(script), labels },
      spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }], ...spec },
    },
  );
  const events = () => seen.filter(({ pod }) => pod.metadata.uid === metadata.uid);
  const when = async (holds): Promise<any> => (await until(() => events().find(({ pod }) => holds(pod)))).pod;
  const logStream = (query) => kube.stream(pods, { ...metadata, subresource: 'log' }, { query });
  const log = async (query = {}) => text(await logStream(query));
  return {
    name: metadata.name,
    when,
    log,
    logStream,
    events,
    phases: () => [...new Set(events().map(({ pod }) => pod.status?.phase))],
    ended: () => when((pod) => ['Succeeded', 'Failed'].includes(pod.status.phase)),
    gone: async (): Promise<any> => (await until(() => events().find(({ deleted }) => deleted))).pod,
    logged: (line) => until(async () => (await unless([400], log()))?.includes(line)),
    steer: (change) => kube.patch(pods, metadata, 'merge', { metadata: { annotations: steering(change) } }),
    delete: (gracePeriodSeconds?) => kube.delete(pods, metadata, { gracePeriodSeconds }),
  };
}

const run = (container, spec = {}) => start({}, { containers: [container], ...spec }, { namespace: COMMANDS });

describe('a simulated pod', () => {
  test.concurrent('runs, is ready and succeeds', async () => {
    const pod = await start({ 'run-for': 'forever' });
    await pod.when(isReady);
    await pod.steer({ 'run-for': null });
    const ended = await pod.ended();
    expect(pod.phases()).toEqual(['Pending', 'Running', 'Succeeded']);
    expect(main(ended).state.terminated).toMatchObject({ exitCode: 0, reason: 'Completed' });
    expect(isReady(ended)).toBe(false);
  });

  test.concurrent.each([
    [{ 'exit-code': '3' }, '0', { exitCode: 3, reason: 'Error' }],
    [{ 'exit-reason': 'OOMKilled' }, '0', { exitCode: 137, reason: 'OOMKilled' }],
    [{ 'exit-code': '3', 'fail-attempts': '2' }, '1', { exitCode: 3 }],
    [{ 'exit-code': '3', 'fail-attempts': '2' }, '2', { exitCode: 0 }],
  ])('with %j in attempt %s ends with %j', async (script, attempt, terminated) => {
    const pod = await start({ 'run-for': '0', ...script }, {}, { labels: { [Label.attempt]: attempt } });
    const ended = await pod.ended();
    expect(main(ended).state.terminated).toMatchObject(terminated);
    expect(ended.status.phase).toBe(terminated.exitCode === 0 ? 'Succeeded' : 'Failed');
  });

  test.concurrent("takes its namespace's annotations, unless it has its own", async () => {
    const annotations = steering({ 'exit-code': '7', 'run-for': 'forever' });
    const pod = await start({ 'exit-code': '9' }, {}, { namespace: DEFAULTS });
    await kube.patch(namespaces, { name: DEFAULTS }, 'merge', { metadata: { annotations } });
    const plain = await start({ 'run-for': 'forever' }, {}, { namespace: DEFAULTS });
    await plain.when(isReady);
    await Promise.all([pod.steer({ 'run-for': '0' }), plain.steer({ 'run-for': '0' })]);
    expect(main(await pod.ended()).state.terminated.exitCode).toBe(9);
    expect(main(await plain.ended()).state.terminated.exitCode).toBe(7);
  });

  test.concurrent('waits, and then stays unready, for as long as it is told to', async () => {
    const pod = await start({ 'waiting-reason': 'ImagePullBackOff', 'ready-after': 'never', 'run-for': 'forever' });
    const waiting = await pod.when((now) => main(now)?.state.waiting?.reason === 'ImagePullBackOff');
    expect(waiting.status.phase).toBe('Pending');
    await expect(pod.log()).rejects.toThrow('waiting to start: ImagePullBackOff');
    await pod.steer({ 'waiting-reason': null });
    expect(isReady(await pod.when((now) => now.status.phase === 'Running'))).toBe(false);
    await pod.steer({ 'ready-after': '10ms' });
    await pod.when(isReady);
  });

  test.concurrent.each([
    [{ 'run-for': 'long' }, 'run-for: "long" is not a duration'],
    [{ 'exit-code': '256' }, 'exit-code: "256" is not a whole number up to 255'],
    [{ exitcode: '1' }, 'exitcode is not an annotation for pods'],
  ])('with the bad annotation %j says what is wrong', async (script, message) => {
    const held = await (await start(script)).when((now) => main(now)?.state.waiting?.message);
    expect(main(held).state.waiting.message).toContain(message);
  });

  test.concurrent('is restarted in place under OnFailure, and keeps its previous log', async () => {
    const pod = await start({ 'run-for': '0', 'exit-code': '2', log: 'oops' }, { restartPolicy: 'OnFailure' });
    const restarted = await pod.when((now) => main(now)?.restartCount > 0);
    expect(main(restarted).lastState.terminated.exitCode).toBe(2);
    expect(await pod.log({ previous: true })).toBe('oops\n');
    await pod.steer({ 'exit-code': '0' });
    await pod.ended();
    expect(pod.phases()).toEqual(['Pending', 'Running', 'Succeeded']);
  });

  test.concurrent('that is deleted stays until it has stopped, gets a final phase, and then goes', async () => {
    const pod = await start({ 'run-for': 'forever', 'stop-after': 'forever' });
    await pod.when(isReady);
    await pod.delete(600);
    await pod.steer({ log: 'still here' });
    await pod.logged('still here');
    await pod.steer({ 'stop-after': '0' });
    const last = await pod.gone();
    expect(last.status.phase).toBe('Failed');
    expect(main(last).state.terminated.exitCode).toBe(143);
  });

  test.concurrent('that is deleted before it starts fails and goes', async () => {
    const pod = await start({ 'waiting-reason': 'ErrImagePull' });
    await pod.when(main);
    await pod.delete();
    expect((await pod.gone()).status.phase).toBe('Failed');
  });

  test.concurrent('fails at its deadline', async () => {
    const pod = await start({ 'run-for': 'forever' }, { activeDeadlineSeconds: 1 });
    expect((await pod.ended()).status).toMatchObject({ phase: 'Failed', reason: 'DeadlineExceeded' });
  });

  test.concurrent('serves its log in part, with times, and as it grows', async () => {
    const pod = await start({ 'run-for': 'forever', log: 'one\ntwo' });
    await pod.when(isReady);
    expect(await pod.log({ tailLines: 1 })).toBe('two\n');
    expect(await pod.log({ tailLines: 0 })).toBe('');
    expect(await pod.log({ limitBytes: 5 })).toBe('one\nt');
    expect(await pod.log({ timestamps: true })).toMatch(/^\d{4}-\S+Z one\n\d{4}-\S+Z two\n$/);
    const followed = text(await pod.logStream({ follow: true }));
    await pod.steer({ log: 'one\ntwo\nthree', 'run-for': '0' });
    expect(await followed).toBe('one\ntwo\nthree\n');
  });

  test.concurrent('shows its log to nobody but the API server', async () => {
    const pod = await start({ log: 'private' });
    const node = await kube.get(nodes, { name: (await pod.ended()).spec.nodeName });
    const port = (node as any).status.daemonEndpoints.kubeletEndpoint.Port;
    const url = `https://127.0.0.1:${port}/containerLogs/${SIMULATED}/${pod.name}/main`;
    await expect(once(get(url, { rejectUnauthorized: false }), 'response')).rejects.toThrow(
      /certificate|hang up|RESET/,
    );
  });
});

describe('a command', () => {
  test.concurrent('gets its variables and none of ours, and its exit code counts', async () => {
    const name = unique('settings');
    await kube.create(
      { apiVersion: 'v1', plural: 'secrets' },
      { namespace: COMMANDS },
      { metadata: { name }, stringData: { key: 'hush' } },
    );
    const pod = await run({
      ...shell('echo $(BOTH) \'$$(BOTH)\' $SECRET $MILLICORES "[$NODE_OPTIONS$KUBECONFIG]"; exit 5'),
      resources: { limits: { cpu: '1.5' } },
      env: [
        { name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
        { name: 'BOTH', value: '$(POD)!' },
        { name: 'SECRET', valueFrom: { secretKeyRef: { name, key: 'key' } } },
        { name: 'MILLICORES', valueFrom: { resourceFieldRef: { resource: 'limits.cpu', divisor: '1m' } } },
      ],
    });
    expect(main(await pod.ended()).state.terminated.exitCode).toBe(5);
    expect(await pod.log()).toBe(`${pod.name}! $(BOTH) hush 1500 []\n`);
  });

  test.concurrent('of an indexed Job knows its index', async () => {
    const name = unique('job');
    const spec = { restartPolicy: 'Never', containers: [shell('exit $$((10 + JOB_COMPLETION_INDEX))')] };
    const job = {
      completionMode: 'Indexed',
      completions: 2,
      parallelism: 2,
      backoffLimitPerIndex: 0,
      template: { spec },
    };
    await kube.create(jobs, { namespace: COMMANDS }, { metadata: { name }, spec: job });
    const codes = () => {
      const own = seen.filter(({ pod }) => pod.metadata.labels?.['job-name'] === name);
      return [...new Set(own.map(({ pod }) => main(pod)?.state.terminated?.exitCode).filter(Boolean))].sort();
    };
    await until(() => codes().length === 2);
    expect(codes()).toEqual([10, 11]);
  });

  test.concurrent('runs after its init containers and beside its sidecars, with a claim that they share', async () => {
    const claimName = unique('claim');
    const request = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    await kube.create(claims, { namespace: COMMANDS }, { metadata: { name: claimName }, spec: request });
    const volumeMounts = [{ name: 'data', mountPath: '/data' }];
    const pod = await run(
      { ...shell('cat data/first; until cat data/side 2>/dev/null; do sleep 0.1; done'), volumeMounts },
      {
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
        initContainers: [
          {
            ...shell('echo b > data/new; mv data/new data/side; sleep 100', 'side'),
            restartPolicy: 'Always',
            volumeMounts,
          },
          { ...shell('sleep 0.2; echo a > data/first', 'first'), volumeMounts },
        ],
      },
    );
    const { status } = await pod.ended();
    expect(status.phase).toBe('Succeeded');
    expect(status.initContainerStatuses.map(({ state }) => state.terminated.exitCode)).toEqual([143, 0]);
    expect(await pod.log({ container: 'main' })).toBe('a\nb\n');
  });

  test.concurrent('does not run if an init container fails', async () => {
    const ended = await (await run(shell('true'), { initContainers: [shell('exit 4', 'first')] })).ended();
    expect(ended.status.phase).toBe('Failed');
    expect(main(ended).state).toEqual({ waiting: { reason: 'PodInitializing' } });
  });

  test.concurrent('that does not exist fails the pod and is named', async () => {
    const ended = await (await run({ name: 'main', image: 'none', command: ['no-such-program'] })).ended();
    expect(main(ended).state.terminated).toMatchObject({
      exitCode: 128,
      message: expect.stringContaining('no-such-program'),
    });
  });

  test.concurrent('may answer SIGTERM', async () => {
    const pod = await run(shell('trap "exit 0" TERM; echo up; sleep 100 & wait'));
    await pod.logged('up');
    await pod.delete(600);
    expect((await pod.gone()).status.phase).toBe('Succeeded');
  });

  test.concurrent('takes with it a process that has left its group', async () => {
    const pod = await run(shell("setsid sh -c 'echo $$$$; exec sleep 1000' & wait"));
    await pod.logged('\n');
    const child = Number(await pod.log());
    expect(isRunning(child)).toBe(true);
    await pod.delete();
    await pod.gone();
    await until(() => !isRunning(child));
  });

  test.concurrent('that ignores SIGTERM is killed after the grace period, with its children', async () => {
    const pod = await run(shell('trap "" TERM; sleep 1000 & echo $!; wait'));
    await pod.logged('\n');
    const child = Number(await pod.log());
    expect(isRunning(child)).toBe(true);
    const deletedAt = Date.now();
    await pod.delete(1);
    expect(main(await pod.gone()).state.terminated.exitCode).toBe(137);
    expect(Date.now() - deletedAt).toBeGreaterThanOrEqual(1000);
    await until(() => !isRunning(child));
  });
});

describe('as under a real kubelet', () => testPodScenarios(COMMANDS));

describe('a node', () => {
  test('that is down has its pods evicted, and they stay terminating until it is back', async () => {
    const name = 'node-7';
    const setDown = (down) => kube.patch(nodes, { name }, 'merge', { metadata: { annotations: steering({ down }) } });
    const onNode = { nodeSelector: { 'kubernetes.io/hostname': name } };
    const pod = await start({ 'run-for': 'forever' }, onNode);
    await pod.when(isReady);
    let next;
    try {
      await setDown('true');
      const evicted = await pod.when((now) => now.metadata.deletionTimestamp);
      expect(condition(evicted, 'DisruptionTarget')).toMatchObject({ reason: 'DeletionByTaintManager' });
      expect(isReady(await kube.get(nodes, { name }))).toBe(false);
      next = await start({}, onNode);
      await next.when((now) => condition(now, 'PodScheduled')?.reason === 'Unschedulable');
      expect(pod.phases()).toEqual(['Pending', 'Running']);
    } finally {
      await setDown(null);
    }
    expect((await pod.gone()).status.phase).toBe('Failed');
    expect((await next.ended()).status.phase).toBe('Succeeded');
  });
});
