import { connect, createServer } from 'node:http2';
import { describe, expect, test } from '@jest/globals';
import { FINALIZER, MANAGER, OPEN_LABEL } from '../../model/api/names.js';
import { jobs, namespaces } from '../../model/api/resources.js';
import { backlogOf } from '../../temporal/inspect.js';
import { newAccount, writeKubeconfig } from '../support/accounts.js';
import { jobSet, onOwnSite, sharedSite, soloScenario } from '../support/harness.js';
import { freeAddress, listen } from '../support/relay.js';

const oneError = (text) => expect.stringMatching(new RegExp(`^error: .*${text}.*\\n$`));

/** Passes calls on to Temporal, but denies the operator API. */
function withoutOperatorApi(address) {
  const temporal = connect(`http://${address}`);
  const server = createServer().on('close', () => temporal.close());
  return server.on('stream', (call, headers) => {
    if (headers[':path']?.includes('OperatorService')) {
      return call.respond({ 'content-type': 'application/grpc', 'grpc-status': 7 }, { endStream: true });
    }
    const reply = call.pipe(temporal.request(headers));
    const ending = {};
    reply.on('trailers', (trailers) => Object.assign(ending, trailers));
    reply.on('response', (response) => {
      if ('grpc-status' in response) return call.respond(response, { endStream: true });
      call.respond(response, { waitForTrailers: true });
      reply.pipe(call).on('wantTrailers', () => call.sendTrailers(ending));
    });
  });
}

describe('with a worker', () => {
  const { scenario } = sharedSite();

  scenario('doctor passes a sound installation', async ({ jobset, site }) => {
    await site.watchingWorker();
    const { code, stdout } = await jobset(['doctor']);
    for (const subject of [
      'Temporal',
      'search attributes',
      'workers',
      'backlog',
      'watcher',
      'cluster',
      'CRD',
      'permissions',
    ]) {
      expect(stdout).toMatch(new RegExp(`^ok +${subject} `, 'm'));
    }
    expect(stdout).toContain('temporal-jobset/temporal-jobset-worker may do all');
    expect(code).toBe(0);
  });

  scenario('a worker for other namespaces refuses to join the task queue', async ({ jobset, namespace }) => {
    const { code, stderr } = await jobset(['worker', '--namespaces', `${namespace}-other`]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: oneError(`${namespace}-other`) });
  });
});

describe('with no worker', () => {
  const { scenario } = sharedSite({ workers: 0 });

  scenario('a mistyped setting stops a worker from starting', async ({ jobset, namespace }) => {
    const refusal = async (args, env = {}) => {
      const { code, stderr } = await jobset(['worker', '--namespaces', namespace, ...args], { env });
      return `${code} ${stderr}`;
    };
    expect(await refusal(['--kube-rat', '5'])).toMatch(/^2 .*unknown option[^]*--kube-rate/);
    expect(await refusal(['--namespaces', ''])).toMatch(/^2 .*"" is not the name of a namespace/);
    expect(await refusal([], { JOBSET_KUBE_RATE: 'fast' })).toMatch(/^2 error: --kube-rate: "fast"/);
    expect(await refusal([], { JOBSET_ASSIGNED_ONLY: 'ture' })).toMatch(/^2 .*"ture" is neither true nor false/);
    expect(await refusal([], { JOBSET_ASSIGNED_ONY: 'true' })).toMatch(/^2 .*did you mean JOBSET_ASSIGNED_ONLY/);
  });

  scenario('a worker that cannot connect or listen says why', async ({ jobset, namespace, site }) => {
    const worker = (...args) => jobset(['worker', '--namespaces', namespace, ...args]);
    const nowhere = await freeAddress();
    expect(await worker('--temporal-address', nowhere)).toMatchObject({
      code: 1,
      stderr: oneError(`cannot reach Temporal at ${nowhere}: .*ECONNREFUSED`),
    });
    expect(await worker('--metrics', site.info.temporalAddress)).toMatchObject({
      code: 1,
      stderr: oneError('--metrics: cannot listen'),
    });
  });

  scenario('install prepares a new Temporal namespace, which workers refuse until then', async (scene) => {
    const { jobset, namespace, site } = scene;
    const { workflowService, operatorService } = site.temporal.connection as any;
    const there = (...args) => jobset([...args, '--temporal-namespace', namespace]);
    expect(await there('install')).toMatchObject({ code: 1, stdout: '', stderr: oneError('has no namespace') });

    await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
    try {
      const isServed = () => workflowService.countWorkflowExecutions({ namespace }).catch(() => false);
      await scene.until('Temporal serves the namespace', isServed);
      expect(await there('worker', '--namespaces', namespace)).toMatchObject({
        code: 1,
        stderr: oneError('run `jobset install`'),
      });
      expect((await there('doctor')).stdout).toMatch(/^FAIL +search attributes +missing.*\n +Run `jobset install`/m);
      const cloud = withoutOperatorApi(site.info.temporalAddress);
      const denied = await there('install', '--temporal-address', await listen(cloud)).finally(() => cloud.close());
      expect(denied).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/JobSetRestarts \(Int\)[^]*Temporal Cloud/),
      });
      expect(await there('install')).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/JobSetRestarts created/),
      });
      expect(await there('install')).toMatchObject({
        code: 0,
        stdout:
          'CRD jobsets.jobset.x-k8s.io unchanged\nadmission policy temporal-jobset unchanged\nadmission policy temporal-jobset-agent unchanged\nsearch attributes unchanged\n',
      });
    } finally {
      await operatorService.deleteNamespace({ namespace });
    }
  });

  scenario('doctor names the missing worker and each missing right', async ({ jobset, kube, namespace, site }) => {
    const token = await newAccount(kube, namespace, 'powerless');
    const { code, stdout } = await jobset(['doctor', '--service-account', `${namespace}/powerless`]);
    expect(stdout).toMatch(/^FAIL +workers +none polls.*\n +Start `jobset worker`/m);
    expect(stdout).toMatch(/^FAIL +permissions .*patch jobs\/status.*\n +Apply deploy\/rbac.yaml/m);
    expect(code).toBe(1);

    const own = await jobset(['doctor', '--kubeconfig', writeKubeconfig(site.folder, { user: { token } })]);
    expect(own.stdout).toMatch(/^FAIL +permissions +the current user may not/m);
    expect(own.stdout).toMatch(/^skip +upstream .*forbidden/m);
  });

  scenario('doctor checks the cluster without Temporal, and Temporal without the cluster', async ({ jobset }) => {
    const noTemporal = await jobset(['doctor', '--temporal-address', await freeAddress()]);
    expect(noTemporal).toMatchObject({ code: 1, stdout: expect.stringMatching(/^FAIL +Temporal [^]*^ok +CRD/m) });
    const noCluster = await jobset(['doctor', '--context', 'absent']);
    expect(noCluster).toMatchObject({ code: 1, stdout: expect.stringMatching(/^ok +Temporal [^]*^FAIL +cluster/m) });
  });
});

soloScenario('install and doctor name a namespace that relies on Temporal and is closed', {}, async (scene) => {
  const { submit, site, namespace, setOpen, kube } = scene;
  const jobset = async (...args) => (await scene.jobset([...args, '--namespaces', namespace])).stdout;
  await submit(jobSet({ a: {} }, { name: 'by-kubectl' }));
  await submit(jobSet({ a: {} }), 'client');
  const { scheduleId } = await site.client.schedule(scene.place(jobSet({ a: {} }, { name: 'yearly' })), {
    cron: '0 0 1 1 *',
  });
  await setOpen(false);
  const named = new RegExp(
    `${namespace} is closed to Temporal, through which 1 JobSet and 1 Schedule came[^]*kubectl label`,
  );
  await scene.until('the Schedule is listed', async () => named.test(await jobset('install')));
  expect(await jobset('doctor')).toMatch(named);

  expect(await jobset('install', '--open', namespace)).toMatch(/opened to Temporal\n/);
  expect(await jobset('doctor')).toMatch(/^ok +namespaces/m);
  expect(await jobset('install')).not.toContain('closed');
  expect(await jobset('install', '--open', '')).toContain(`namespace ${namespace} closed to Temporal`);
  expect((await kube.get(namespaces, { name: namespace }))!.metadata.labels).not.toHaveProperty([OPEN_LABEL]);
  await site.temporal.schedule.getHandle(scheduleId).delete();
});

soloScenario(
  'uninstall leaves another installation its policy and its finalizers',
  {},
  async ({ submit, jobset, namespace, stream }) => {
    const run = await submit(jobSet({ a: {} }));
    await run.untilReady();
    const { stdout } = await jobset(['uninstall', '--dry-run', '--task-queue', 'another']);
    expect(stdout).toContain('The admission policy stays');
    expect(stdout).not.toContain(namespace);
    await jobset(['uninstall', '--task-queue', 'another', '--namespaces', namespace]);
    await stream.catchUp();
    expect(run.job('a').metadata.finalizers).toEqual([FINALIZER]);
  },
);

soloScenario('doctor names a backlog of workflow tasks', { workers: 0 }, async ({ site, jobset, until }) => {
  await site.temporal.workflow.start('jobSetEnd', { taskQueue: site.taskQueue, workflowId: site.taskQueue });
  await until('the task has waited', async () => (await backlogOf(site.temporal, site.taskQueue)).seconds >= 10);
  expect((await jobset(['doctor'])).stdout).toMatch(/^warn\w* +backlog +about 1 workflow task .*\n +Add workers/im);
});

soloScenario('uninstall frees our finalizers without Temporal, and keeps all else', {}, async (scene) => {
  const { submit, jobset, kube, namespace, site, stream } = scene;
  const movable = await submit(jobSet({ a: { replicas: 2 } }, { name: 'movable' }));
  const pinned = await submit(jobSet({ a: {} }, { name: 'pinned', managedBy: MANAGER }));
  await Promise.all([movable.untilReady(), pinned.untilReady()]);
  const setFinalizers = (finalizers) =>
    kube.patch(jobs, pinned.job('a').metadata, 'merge', { metadata: { finalizers } });
  const finalizers = async () =>
    (await kube.list(jobs, { namespace })).items.flatMap((j) => j.metadata.finalizers ?? []);
  await setFinalizers([FINALIZER, 'example.com/other']);

  const rehearsal = await jobset(['uninstall', '--dry-run', '--namespaces', namespace]);
  expect(rehearsal).toMatchObject({ code: 0, stderr: expect.stringContaining('workers seem to be running') });
  expect(rehearsal.stdout).toMatch(
    /\/movable\n.*\/pinned \(upstream's controller will not take it.*\nWould free 3 Jobs/,
  );
  expect(await finalizers()).toHaveLength(4);

  await site.withoutWorkers(async () => {
    const args = ['uninstall', '--namespaces', namespace, '--temporal-address', await freeAddress()];
    expect(await jobset(args)).toMatchObject({ code: 0, stderr: '', stdout: expect.stringContaining('Freed 3 Jobs') });
    expect(await finalizers()).toEqual(['example.com/other']);
    expect((await jobset(args)).stdout).toContain('Freed 0 Jobs');
    await stream.catchUp();
    expect([...movable.pods(), ...pinned.pods()].map((pod) => pod.status.phase)).toEqual(Array(3).fill('Running'));

    await setFinalizers(null);
    for (const run of [movable, pinned]) await run.delete('foreground');
    for (const run of [movable, pinned]) await run.untilDeleted();
  });
});

// Every doctor would see the webhook, so this runs after the concurrent tests.
describe("with upstream's webhooks left behind", () => {
  test('doctor says which to delete, unless a controller answers them', () =>
    onOwnSite({ workers: 0 }, async ({ jobset, kube, namespace }) => {
      const hooks = { apiVersion: 'admissionregistration.k8s.io/v1', plural: 'mutatingwebhookconfigurations' };
      const hook = (service) => ({
        name: `pods.${service}.example.com`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { service: { namespace, name: service } },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
      });
      const webhooks = [hook('jobset-webhook-service'), hook('kueue-webhook-service')];
      const { metadata } = await kube.create<any>(hooks, {}, { metadata: { name: namespace }, webhooks });
      try {
        expect((await jobset(['doctor'])).stdout).toMatch(
          new RegExp(`^FAIL +upstream .*\\n.*kubectl delete mutatingwebhookconfiguration/${namespace}\``, 'm'),
        );
        // No pod is created in this namespace, so nothing ever calls this documentation address.
        await kube.create(
          { apiVersion: 'discovery.k8s.io/v1', plural: 'endpointslices' },
          { namespace },
          {
            metadata: { name: 'controller', labels: { 'kubernetes.io/service-name': 'jobset-webhook-service' } },
            addressType: 'IPv4',
            endpoints: [{ addresses: ['192.0.2.1'], conditions: { ready: true } }],
          },
        );
        expect((await jobset(['doctor'])).stdout).toMatch(/^FAIL +upstream +its controller runs under our CRD/m);
      } finally {
        await kube.delete(hooks, metadata);
      }
    }));
});
