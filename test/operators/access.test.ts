/** Who may do what: with a kubeconfig as RBAC says, and through Temporal only where a namespace is open. */
import { randomUUID } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { Client } from '@temporalio/client';
import { JobSetNotAllowedError } from '../../client/index.js';
import { KEY_NAME, OPEN_LABEL } from '../../model/api/names.js';
import { configMaps, jobSets, namespaces } from '../../model/api/resources.js';
import { newUser, writeKubeconfig } from '../support/accounts.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { allThatTemporalHas, asText } from '../support/histories.js';
import { blocking } from '../support/recovery.js';
import { sandbox } from '../support/sandbox.js';
import type { Scene } from '../support/scene.js';
import { Site } from '../support/site.js';

const { scenario } = sharedSite({ closed: true });

const MARKER = 'm4rker';
/** The second is how anything that is gzipped begins in Base64. */
const LEAK = new RegExp(`.{0,200}(${MARKER}|H4sIAAAA).{0,50}`);

const secretive = (spec = {}) => {
  const container = { name: 'main', image: `${MARKER}/image`, args: [MARKER], env: [{ name: 'KEY', value: MARKER }] };
  const role = { pod: { containers: [container], labels: { model: MARKER } }, simulate: { log: `${MARKER} runs` } };
  return jobSet({ a: role }, { ...blocking, annotations: { note: MARKER }, ...spec });
};

/** Temporal's own client, with no key. */
const strangerOf = ({ site }: Scene) => new Client({ connection: site.temporal.connection }).workflow;

async function drain(lines: AsyncIterable<unknown>) {
  for await (const line of lines) return line;
}

async function worksAtHome(scene: Scene, KUBECONFIG: string) {
  const jobset = async (...args: string[]) => {
    const { code, stdout, stderr } = await scene.jobset(args, { env: { KUBECONFIG }, input: secretive() });
    expect({ args, code, stderr }).toMatchObject({ code: 0 });
    return stdout;
  };
  const here = ` in namespace ${scene.namespace}\n`;
  expect(await jobset('apply', '-f', '-')).toBe(`jobset/js created${here}`);
  const run = await scene.follow('js');
  await run.fail('a', { log: `panic: ${MARKER}` });
  await run.untilAttempt(1);
  await run.untilReady();
  await run.handle.wait({ for: ({ attempts }) => Boolean(attempts[0]?.cause?.lastLines) });
  expect(await jobset('describe', 'js')).toContain(`panic: ${MARKER}`);
  expect(await jobset('logs', 'js', '--attempt', '0')).toContain(`panic: ${MARKER}`);
  expect(await jobset('logs', 'js')).toContain(`${MARKER} runs`);
  expect(await jobset('restart', 'js', '--reason', MARKER)).toContain(here);
  await run.untilAttempt(2);
  await run.untilReady();
  return { run, remove: () => jobset('delete', 'js') };
}

async function isKeptOut(scene: Scene, kubeconfig: string) {
  const { namespace, site } = scene;
  for (const via of ['kubernetes', 'temporal'] as const) {
    const client = await site.connect({ kubeconfig, via, namespace });
    const handle = client.handle('js');
    const calls = {
      apply: () => client.apply(secretive({ name: 'intruder' })),
      edit: () => client.apply(secretive({ suspend: true })),
      schedule: () => client.schedule(secretive({ name: 'intruder' }), { cron: '* * * * *' }),
      list: () => drain(client.list()),
      watch: () => drain(client.watch()),
      get: () => handle.get(),
      logs: () => drain(handle.logs({ kubeconfig })),
      kept: () => drain(handle.logs({ attempt: 0 })),
      restart: () => handle.restart(),
      suspend: () => handle.suspend(),
      stop: () => handle.stop(),
      delete: () => handle.delete(),
      ...(via === 'kubernetes' && { status: () => handle.status() }),
    };
    for (const [call, make] of Object.entries(calls)) {
      const { name } = await make().then(
        () => ({ name: 'done' }),
        (error) => error,
      );
      expect({ via, call, name }).toEqual({ via, call, name: 'JobSetNotAllowedError' });
    }
    await client.close();
  }
}

test.concurrent(
  'three users each work in their own namespace and in no other, and Temporal holds nothing of theirs',
  async () => {
    const site = await Site.open(sandbox().info, { namespaces: 3, closed: true });
    const teams = async (...scenes: Scene[]) => {
      const users = await Promise.all(scenes.map((scene) => newUser(scene, 'edit')));
      const homes = await Promise.all(scenes.map((scene, i) => worksAtHome(scene, users[i]!)));
      for (const [i, scene] of scenes.entries()) {
        const others = users.filter((_, j) => j !== i);
        await Promise.all(others.map((user) => isKeptOut(scene, user)));
        const described = await scene.jobset(['describe', 'js', '-n', scene.namespace], {
          env: { KUBECONFIG: others[0] },
        });
        expect(described).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('forbidden') });
        expect(await homes[i]!.run.status()).toMatchObject({ state: 'Running', restarts: 2 });
        expect(scene.stream.existing('JobSet').map(({ metadata }) => metadata.generation)).toEqual([1]);
      }
      for (const { run, remove } of homes) {
        expect(await remove()).toContain(`deleted in namespace ${run.namespace}`);
        await run.result();
      }
      const stored = await allThatTemporalHas(site.temporal, site.taskQueue);
      expect(stored).toMatch(/jobSetRequest[^]*binary\/sealed|binary\/sealed[^]*jobSetRequest/);
      expect(LEAK.exec(stored)?.[0]).toBeUndefined();
    };
    await site.play((a) => site.play((b) => site.play((c) => teams(a, b, c)))).finally(() => site.close());
  },
  300_000,
);

soloScenario('from Temporal alone come names, states, times and counts', { closed: true }, async (scene) => {
  const { submit, site, namespace, jobset } = scene;
  const failurePolicy = { maxRestarts: 1 };
  const [run, invalid] = await Promise.all([
    submit(secretive({ failurePolicy })),
    submit(secretive({ name: 'invalid', options: { deadline: MARKER } })),
    submit(secretive({ name: 'foreign', managedBy: 'example.com/other' })),
  ]);
  await run.fail('a', { exitCode: 7, log: `panic: ${MARKER}` });
  await run.untilAttempt(1);
  await run.handle.wait({ for: ({ attempts }) => Boolean(attempts[0]?.cause?.lastLines) });

  const workflow = strangerOf(scene).getHandle(scene.workflowId('js'));
  const answers = await Promise.all([
    workflow.query('status'),
    workflow.query('logs', 0),
    workflow.query('__temporal_workflow_metadata'),
    jobset(['get', '-A', '-o', 'yaml', '--via', 'temporal']),
    jobset(['history', 'js', '-n', namespace, '-o', 'json', '--via', 'temporal']),
  ]);
  expect(answers[0]).toMatchObject({ name: 'js', restarts: 1, attempts: [{ cause: { exitCode: 7 } }, {}] });
  expect(answers[3].code).toBe(0);
  expect((await jobset(['get', '-n', namespace, '-o', 'yaml'])).stdout).toContain(MARKER);

  await run.fail('a', { log: `panic: ${MARKER}` });
  expect(asText(await run.result())).toContain(MARKER);
  await invalid.result();
  const stored = await allThatTemporalHas(site.temporal, site.taskQueue);
  expect(LEAK.exec(asText(answers) + stored)?.[0]).toBeUndefined();
  expect(site.workers[0]!.log.join('\n')).not.toContain(MARKER);
});

scenario('a start is refused with the command that opens the namespace, and that command does', async (scene) => {
  const { site, namespace, kubectl } = scene;
  scene.isSealed = false;
  const manifest = scene.place(jobSet({ a: {} }));
  const start = { taskQueue: site.taskQueue, workflowId: scene.workflowId('js'), args: [{ manifest }] };
  const { cause } = await strangerOf(scene)
    .execute('jobSet', start)
    .catch((error) => error);
  expect(cause).toMatchObject({ type: 'JobSetRefused', details: [{ kind: 'notAllowed' }] });
  const end = { ...start, workflowId: randomUUID(), args: [{ namespace, name: 'js', delete: true }] };
  await expect(strangerOf(scene).execute('jobSetEnd', end)).rejects.toMatchObject({ cause: { type: 'JobSetRefused' } });
  await expect(site.client.apply(manifest)).rejects.toThrow(cause.message);
  expect((await scene.kube.list(jobSets, { namespace })).items).toEqual([]);

  await kubectl(/kubectl (.*)$/.exec(cause.message)![1]!.split(' '));
  expect((await site.client.apply(manifest)).verdict).toBe('created');
});

scenario('an open namespace is no way into a closed one', async (scene) => {
  const { site, kube, namespace } = scene;
  await scene.setOpen(true);
  const closed = `${namespace}-closed`;
  await kube.create(namespaces, {}, { metadata: { name: closed } });
  const own = { namespace, name: 'js' };
  const manifest = { ...jobSet({ a: {} }), metadata: { namespace: closed, name: 'js' } };
  for (const input of [{ manifest }, { manifest, takeUp: own }, { manifest, carried: { ref: own } }]) {
    const start = { taskQueue: site.taskQueue, workflowId: scene.workflowId('js'), args: [input] };
    await expect(strangerOf(scene).execute('jobSet', start)).rejects.toMatchObject({
      cause: { message: expect.stringMatching(/the manifest must be that of|id must be|do not serve/) },
    });
  }
  expect((await kube.list(jobSets, { namespace: closed })).items).toEqual([]);
});

scenario('a JobSet that holds a refused edit restarts as it was accepted', async ({ submit }) => {
  const run = await submit(jobSet({ a: {} }, blocking));
  await run.untilReady();
  await run.editUnchecked('/spec/replicatedJobs/0/template/spec/template/spec/containers/0/image', 'other');
  await run.untilCondition('EditRefused');
  await run.fail('a');
  await run.untilAttempt(1);
  await run.untilReady();
  expect(run.job('a').spec.template.spec.containers[0].image).toBe('busybox');
});

scenario('signals, Cancel and forged news change nothing, until the namespace is opened', async (scene) => {
  const run = await scene.submit(jobSet({ a: {} }, blocking));
  await run.untilReady();
  const workflow = strangerOf(scene).getHandle(scene.workflowId('js'));
  const { runId } = await workflow.describe();
  const { metadata } = run.job('a');
  const job = {
    role: 'a',
    index: 0,
    uid: metadata.uid,
    attempt: 0,
    jobAttempt: 0,
    parallelism: 1,
    version: '999999999',
  };
  const failure = { reason: 'BackoffLimitExceeded', message: 'forged', at: Date.now() };
  await workflow.signal('news', { uid: run.uid, jobs: [{ ...job, failure }] });
  await workflow.signal('news', { uid: run.uid, jobSet: null });
  await workflow.signal('restart');
  await workflow.signal('suspend');
  expect((await run.untilEvent('SignalRefused')).message).toContain(`${OPEN_LABEL}=${scene.site.taskQueue}`);
  await workflow.cancel();
  await run.until(async () => (await workflow.describe()).runId !== runId, 'the Cancel is spent');
  await run.handle.wait({ for: 'Ready' });
  expect(await run.status()).toMatchObject({ state: 'Running', restarts: 0 });
  expect([run.object.metadata.generation, run.timesCreated()]).toEqual([1, 1]);

  await scene.setOpen(true);
  await run.handle.suspend();
  await workflow.signal('resume');
  await run.untilReady();
  await workflow.cancel();
  expect(await run.result()).toMatchObject({ state: 'Failed' });
});

scenario('what runs when its namespace is closed goes on, and says nothing more to Temporal', async (scene) => {
  await scene.setOpen(true);
  const run = await scene.submit(jobSet({ a: {} }, blocking), 'client');
  await run.untilReady();
  await run.patch({ spec: { ttlSecondsAfterFinished: 1000 } });
  await run.until(async () => asText(await run.workflow.fetchHistory()).includes('"ttlSecondsAfterFinished":1000'));
  await scene.setOpen(false);
  const details = () => strangerOf(scene).getHandle(scene.workflowId('js')).query('__temporal_workflow_metadata');
  await run.until(
    async () => asText(await details()).includes('The namespace is closed'),
    'the worker has heard of it',
  );

  // The watcher signed this while the namespace was open.
  const { events } = await run.workflow.fetchHistory();
  const signed = events!
    .map((event) => event.workflowExecutionSignaledEventAttributes)
    .findLast((signal) => asText(signal).includes('"jobSet":{'));
  const { workflowService } = scene.site.temporal;
  const workflowExecution = { workflowId: scene.workflowId('js') };
  await workflowService.signalWorkflowExecution({
    ...signed,
    namespace: 'default',
    workflowExecution,
    requestId: randomUUID(),
  });
  await run.workflow.signal('restart');
  await run.untilEvent('SignalRefused');
  await expect(scene.site.client.handle('js', run).suspend()).rejects.toThrow(JobSetNotAllowedError);
  await run.fail('a', { log: `panic: ${MARKER}` });
  await run.untilAttempt(1);
  await run.succeed();
  expect((await run.result()).attempts[0]!.cause!.lastLines).toEqual([`panic: ${MARKER}`]);
  expect(LEAK.exec(asText(await scene.histories()))?.[0]).toBeUndefined();
});

scenario('whoever may only view reads causes and logs, and changes nothing', async (scene) => {
  const run = await scene.submit(jobSet({ a: {} }, blocking));
  await run.fail('a', { log: `panic: ${MARKER}` });
  const client = await scene.site.connect({ kubeconfig: await newUser(scene, 'view') });
  const handle = client.handle('js');
  await handle.wait({ for: ({ attempts }) => attempts[0]?.cause?.lastLines?.[0] === `panic: ${MARKER}` });
  expect(await drain(handle.logs({ attempt: 0 }))).toMatchObject({ text: `panic: ${MARKER}` });
  for (const change of ['restart', 'stop', 'suspend', 'delete'] as const) {
    await expect(handle[change]()).rejects.toThrow(JobSetNotAllowedError);
  }
  await client.close();
});

scenario('a stop with a kubeconfig ends the JobSet, and a copy of its request stops no other', async (scene) => {
  const run = await scene.submit(jobSet({ a: {} }));
  await run.untilReady();
  expect(await run.handle.stop()).toMatchObject({ state: 'Failed' });
  expect(run.condition('Failed').reason).toBe('Stopped');
  const copy = await scene.submit(
    jobSet(
      { a: {} },
      {
        name: 'copy',
        annotations: { 'temporal-jobset.dev/request': run.object.metadata.annotations['temporal-jobset.dev/request'] },
      },
    ),
  );
  await copy.succeed();
  expect(await copy.result()).toMatchObject({ state: 'Completed' });
});

soloScenario(
  "a JobSet outlives the loss of its namespace's key, and of its worker",
  { closed: true },
  async (scene) => {
    const { kube, namespace, site } = scene;
    const run = await scene.submit(jobSet({ a: {} }, blocking));
    await run.fail('a', { log: `panic: ${MARKER}` });
    await run.handle.wait({ for: ({ attempts }) => Boolean(attempts[0]?.cause?.lastLines) });
    await site.withoutWorkers(async () =>
      kube.delete(configMaps, (await kube.get(configMaps, { namespace, name: KEY_NAME }))!.metadata),
    );
    await run.untilAttempt(1);
    await run.succeed();
    expect((await run.result()).attempts[0]!.cause!.lastLines).toEqual([`panic: ${MARKER}`]);
  },
);

soloScenario(
  "kube-* and the workers' namespace never open",
  { workers: 0 },
  async ({ site, kube, namespace, jobset }) => {
    const system = `kube-${namespace}`;
    await kube.create(namespaces, {}, { metadata: { name: system, labels: { [OPEN_LABEL]: site.taskQueue } } });
    await site.startWorker(['--namespaces', `${system},${namespace}`]);
    await expect(site.client.apply(jobSet({ a: {} }), { namespace: system })).rejects.toThrow('never opens');
    const { code, stderr } = await jobset(['install', '--open', 'temporal-jobset']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('never opens')]);
  },
);

scenario("the default namespace is the kubeconfig's, and an empty variable is refused", async (scene) => {
  const { jobset, namespace, site } = scene;
  const run = await scene.submit(jobSet({ a: {} }));
  const KUBECONFIG = writeKubeconfig(site.folder, { namespace });
  expect(await jobset(['delete', 'js'], { env: { KUBECONFIG, JOBSET_NAMESPACE: '' } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('JOBSET_NAMESPACE is empty'),
  });
  expect(run.gone).toBe(false);
  expect((await jobset(['delete', 'js'], { env: { KUBECONFIG } })).stdout).toBe(
    `jobset/js deleted in namespace ${namespace}\n`,
  );
  await run.untilDeleted();
});
