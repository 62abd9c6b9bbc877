/** Promise 8: each request that a worker makes, refused for good and never answered. */
import { afterAll, expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { Kube } from '../../kube/client.js';
import { KUEUE_LABEL } from '../../model/api/names.js';
import { nodes } from '../../model/api/resources.js';
import { FAULTS, hangs } from '../support/faults.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { queued, underKueue } from '../support/kueue.js';
import type { Fault } from '../support/proxy.js';
import { blocking, HARDWARE_FAULT, setOptions } from '../support/recovery.js';
import { claimPolicy, MOUNTING } from '../support/refusals.js';
import { freeAddress } from '../support/relay.js';
import type { Run } from '../support/run.js';
import { sandbox } from '../support/sandbox.js';
import type { Scene } from '../support/scene.js';

const PATIENCE_MS = 150_000;
const metrics = await freeAddress();
const { scenario, closedScenario } = sharedSite({
  proxy: true,
  flags: ['--metrics', metrics, '--kube-concurrency', '500'],
});

/** No kubelet serves it, so its pods never stop. */
const NODE = 'unserved';
const admin = new Kube({ kubeconfig: sandbox().info.kubeconfig });
const node = await admin.create<any>(nodes, {}, { metadata: { name: NODE }, spec: { unschedulable: true } });
afterAll(() => admin.delete(nodes, node.metadata).finally(() => admin.close()));

const report = (run: Run) => run.workflow.query<any>('status').catch(() => undefined);
const untilReported = (run: Run, what: string, check) =>
  run.until(async () => check((await report(run)) ?? {}) || new Promise((go) => setTimeout(go, 500)), what);

/** Each makes the worker need a request, once that is refused. */
const NEEDS = {
  async restart(run: Run) {
    await run.fail('a');
    await untilReported(run, 'the restart is decided', ({ restarts }) => restarts === 1);
  },
  async resume(run: Run) {
    await run.suspend();
    await run.untilSuspended();
    await run.resume();
  },
  async forcedDeletion(run: Run) {
    await setOptions(run, { 'force-delete-after': '1ms' });
    await NEEDS.restart(run);
  },
  start: () => Promise.resolve(),
};

const TABLE: Record<string, keyof typeof NEEDS> = {
  'get jobsets': 'restart',
  'list jobsets': 'restart',
  'watch jobsets': 'restart',
  'patch jobsets': 'restart',
  'patch jobsets/status': 'restart',
  'get jobs': 'resume',
  'list jobs': 'restart',
  'watch jobs': 'restart',
  'create jobs': 'restart',
  'patch jobs': 'restart',
  'delete jobs': 'restart',
  'patch jobs/status': 'resume',
  'list pods': 'restart',
  'delete pods': 'forcedDeletion',
  'create services': 'start',
  'get services': 'start',
  'get persistentvolumeclaims': 'start',
  'create persistentvolumeclaims': 'start',
};

/** A JobSet does without these. */
const NEEDLESS = ['create events', 'get pods/log', 'list services', 'watch services', 'watch pods'];

/** These only tell why a Job has no pods. */
const EXPLAINING = ['list events', 'watch events'];

const manifestFor = (request: string) => {
  const lingers = { pod: { terminationGracePeriodSeconds: 1, nodeName: NODE } };
  const claims = request.endsWith('claims') && { volumeClaimPolicies: [claimPolicy('Delete')] };
  return jobSet(
    { a: claims ? MOUNTING : {}, ...(request === 'delete pods' && { b: lingers }) },
    { ...blocking, ...claims },
  );
};

async function expectCounted({ until }: Scene, address: string, request: string, code: number) {
  const [verb, resource] = request.split(' ');
  const series = `jobset_kube_failures_total{code="${code}",resource="${resource}",verb="${verb}"}`;
  await until(series, async () => (await (await fetch(`http://${address}/metrics`)).text()).includes(series));
}

async function expectStop(run: Run, lift: () => void) {
  const { state, conditions } = await run.handle.stop({ timeoutMs: PATIENCE_MS });
  expect([state, conditions.find(({ type }) => type === 'Failed')?.reason]).toEqual(['Failed', 'Stopped']);
  lift();
  expect(await run.untilEnded()).toMatchObject({ terminalState: 'Failed' });
}

const WAYS: [string, Fault, number][] = [
  ['is never answered', hangs, 0],
  ['is refused', FAULTS.refused, 403],
];

for (const [way, fault, code] of WAYS) {
  for (const [request, need] of Object.entries(TABLE)) {
    scenario(`when "${request}" ${way}, it is named and counted, and a stop is decided`, async (scene) => {
      const { namespace, site, kube } = scene;
      scene.stream.patienceMs = PATIENCE_MS;
      const refuse = () => site.proxy.refuse(request, namespace, fault);
      if (need === 'forcedDeletion') scene.harms.push({ reason: 'NotReady', node: NODE });
      if (request === 'get services') {
        const service = { metadata: { name: 'js' }, spec: { clusterIP: 'None' } };
        await kube.create({ apiVersion: 'v1', plural: 'services' }, { namespace }, service);
      }
      const early = need === 'start' && refuse();
      const run = await scene.submit(manifestFor(request));
      if (!early) await run.untilReady('a');
      const lift = early || refuse();
      await NEEDS[need](run);
      await run.untilNamed(request);
      await expectCounted(scene, metrics, request, code);
      await expectStop(run, lift);
    });
  }

  for (const request of NEEDLESS) {
    scenario(`when "${request}" ${way}, a JobSet restarts and completes`, async (scene) => {
      scene.stream.patienceMs = PATIENCE_MS;
      const run = await scene.submit(jobSet({ a: {} }, blocking));
      await run.untilReady();
      scene.site.proxy.refuse(request, scene.namespace, fault);
      await NEEDS.restart(run);
      await run.succeed();
      expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1 });
      // A log comes from a node, so its silence is not held against the API server.
      if (request !== 'get pods/log' || code > 0) await expectCounted(scene, metrics, request, code);
    });
  }

  for (const request of EXPLAINING) {
    scenario(`when "${request}" ${way}, it is counted, and a JobSet whose pods are refused stops`, async (scene) => {
      scene.stream.patienceMs = PATIENCE_MS;
      const lift = scene.site.proxy.refuse(request, scene.namespace, fault);
      const run = await scene.submit(jobSet({ a: { pod: { serviceAccountName: 'absent' } } }));
      if (code > 0) await run.until(() => run.condition('PodsNotReady')?.message.includes(`cannot ${request}`));
      await expectCounted(scene, metrics, request, code);
      await expectStop(run, lift);
    });
  }

  scenario(`when "list workloads" ${way}, the report of a queued JobSet says so`, async (scene) => {
    scene.site.proxy.refuse('list workloads', scene.namespace, fault);
    const run = await scene.submit(jobSet({ a: {} }, { suspend: true, labels: { [KUEUE_LABEL]: 'team' } }));
    await run.untilCondition('Suspended');
    expect((await run.status()).waitingFor).toMatch(/^Kueue to admit it: cannot list workloads/);
  });

  scenario(`when "delete jobsets" ${way}, an Event says why the TTL does not delete it`, async (scene) => {
    const lift = scene.site.proxy.refuse('delete jobsets', scene.namespace, fault);
    const run = await scene.submit(jobSet({ a: {} }, { ttlSecondsAfterFinished: 0 }));
    await run.succeed();
    await run.untilNamed('delete jobsets');
    lift();
    await run.untilDeleted();
  });

  scenario(
    `when creating or updating a JobSet ${way}, the client is told`,
    async ({ site, namespace, place, submit }) => {
      const run = await submit(jobSet({ a: {} }));
      await run.untilReady();
      for (const verb of ['create', 'update']) site.proxy.refuse(`${verb} jobsets`, namespace, fault);
      const manifests = [{ name: 'other' }, { ttlSecondsAfterFinished: 5 }].map((spec) =>
        place(jobSet({ a: {} }, spec)),
      );
      const told = await Promise.all(manifests.map((each) => site.client.apply(each).catch(({ message }) => message)));
      expect(told).toEqual(
        [0, 1].map(() => expect.stringMatching(code ? /injected fault/ : /no answer from the cluster/)),
      );
    },
  );

  soloScenario(`when "patch nodes" ${way}, a bad node is avoided by its name`, { proxy: true }, async (scene) => {
    scene.site.proxy.refuse('patch nodes', undefined, fault);
    const run = await scene.submit(jobSet({ a: {} }, { ...blocking, options: { 'avoid-node-after': '1' } }));
    await run.untilReady();
    const node = run.pods()[0].spec.nodeName;
    scene.harms.push({ reason: 'BadNode', node });
    await run.fail('a', HARDWARE_FAULT);
    await run.untilAttempt(1);
    await run.untilReady();
    const { nodeSelectorTerms } =
      run.pods()[0].spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
    expect(nodeSelectorTerms).toEqual([{ matchFields: [{ key: 'metadata.name', operator: 'NotIn', values: [node] }] }]);
  });

  // This request has no namespace, so it cannot be refused to one test alone.
  soloScenario(`when "list priorityclasses" ${way}, it is named`, { proxy: true }, async (scene) => {
    scene.stream.patienceMs = PATIENCE_MS;
    const lift = scene.site.proxy.refuse('list priorityclasses', undefined, fault);
    const run = await scene.submit(jobSet({ a: {} }));
    await run.untilNamed('list priorityclasses');
    await expectStop(run, lift);
  });
}

soloScenario(
  'when the nodes cannot be listed or watched, a JobSet that asks for them says so',
  { proxy: true },
  async (scene) => {
    for (const verb of ['list', 'watch']) {
      const lift = scene.site.proxy.refuse(`${verb} nodes`, undefined, FAULTS.refused);
      const run = await scene.submit(jobSet({ a: {} }, { name: verb, options: { 'node-failure-timeout': '1s' } }));
      expect((await run.untilCondition('DetectionPaused')).message).toContain(`cannot ${verb} nodes`);
      await run.succeed();
      expect(await run.result()).toMatchObject({ state: 'Completed' });
      lift();
      await scene.site.withoutWorkers(() => Promise.resolve());
    }
  },
);

soloScenario(
  'a terminated workflow gets a successor while the Jobs cannot be listed',
  { proxy: true },
  async (scene) => {
    const run = await scene.submit(jobSet({ a: {} }));
    await run.untilReady();
    await run.handle.wait({ for: 'Ready' });
    let lift;
    await scene.site.withoutWorkers(() => {
      lift = scene.site.proxy.refuse('list jobs', scene.namespace, FAULTS.refused);
      return run.workflow.terminate();
    });
    await run.untilNamed('list jobs');
    lift();
    await run.succeed();
    expect(await run.result()).toMatchObject({ state: 'Completed' });
  },
);

const KEYS = ['get configmaps', 'create configmaps'];
const WORKLOAD_WRITES = ['patch workloads', 'delete workloads'];

for (const request of KEYS) {
  closedScenario(`when "${request}" is refused, a JobSet runs, and its texts stay sealed`, async (scene) => {
    scene.site.proxy.refuse(request, scene.namespace, FAULTS.refused);
    const run = await scene.submit(jobSet({ a: {} }, blocking));
    await run.fail('a', { log: 'panic: boom' });
    await run.untilAttempt(1);
    await run.succeed();
    expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed' });
  });
}

scenario('when a claim cannot be patched to be retained, that is named, and it is not deleted', async (scene) => {
  const saving = (whenDeleted) => jobSet({ a: MOUNTING }, { volumeClaimPolicies: [claimPolicy(whenDeleted)] });
  const run = await scene.submit(saving('Delete'));
  await run.untilReady();
  const lift = scene.site.proxy.refuse('patch persistentvolumeclaims', scene.namespace, FAULTS.refused);
  await run.patch({ spec: saving('Retain').spec });
  await run.untilNamed('patch persistentvolumeclaims');
  await expect(run.handle.delete()).rejects.toThrow('cannot patch persistentvolumeclaims');
  lift();
});

for (const request of WORKLOAD_WRITES) {
  scenario(
    `when "${request}" is refused, a mend under Kueue names it`,
    underKueue(async (scene) => {
      const role = (zone: string) => ({ a: { pod: { nodeSelector: { 'topology.kubernetes.io/zone': zone } } } });
      const run = await scene.submit(queued(role('zone-0')), 'client');
      await run.untilReady();
      const lift = scene.site.proxy.refuse(request, scene.namespace, FAULTS.refused);
      await scene.client.apply(scene.place(queued(role('zone-1'))), { restart: true });
      await run.untilNamed(request);
      lift();
      await run.until(() => run.pods().some(({ spec }) => Object.values(spec.nodeSelector).includes('zone-1')));
    }),
  );
}

test("the table has every request of the workloads' role", () => {
  const documents = parseAllDocuments(readFileSync(new URL('../../deploy/rbac.yaml', import.meta.url), 'utf8'));
  const { rules } = documents.map((each) => each.toJS()).find((each) => each.rules);
  const granted = rules.flatMap(({ verbs, resources: [resource] }) => verbs.map((verb) => `${verb} ${resource}`));
  const tested = [...Object.keys(TABLE), ...NEEDLESS, ...EXPLAINING, 'list workloads'].concat(
    ['create', 'update', 'delete'].map((verb) => `${verb} jobsets`),
  );
  const others = [...KEYS, 'patch persistentvolumeclaims', 'patch nodes', ...WORKLOAD_WRITES];
  // These are only ever checked by the API server, on behalf of another request.
  const implied = ['update jobsets/finalizers', 'update jobsets/status', 'delete persistentvolumeclaims'];
  expect(granted.sort()).toEqual([...tested, ...others, ...implied].sort());
});

for (const request of ['patch jobsets', 'patch jobsets/status', 'get jobsets', 'list jobs']) {
  scenario(`a deadline ends a JobSet while "${request}" is refused`, async ({ submit, site, namespace }) => {
    const run = await submit(jobSet({ a: {} }));
    await run.untilReady();
    const lift = site.proxy.refuse(request, namespace, FAULTS.refused);
    await setOptions(run, { deadline: '1s' });
    expect((await run.handle.wait({ for: 'Failed' })).conditions.at(-1)).toMatchObject({ reason: 'DeadlineExceeded' });
    // No Job is touched unless the JobSet can be read.
    if (request !== 'get jobsets') await run.untilGone();
    lift();
    expect(await run.result()).toMatchObject({ state: 'Failed' });
  });
}

scenario(
  'with its status refused a JobSet restarts, `describe` and `doctor` say so, and it catches up',
  async (scene) => {
    const { namespace, site, jobset } = scene;
    const run = await scene.submit(jobSet({ a: {} }, blocking));
    await run.untilReady();
    const lift = site.proxy.refuse('patch jobsets/status', namespace, FAULTS.refused);
    await run.fail('a');
    await untilReported(run, 'attempt 1 runs', ({ restarts, state }) => restarts === 1 && state === 'Running');
    expect(run.object.status.restarts).toBe(0);
    expect((await jobset(['describe', 'js', '-n', namespace])).stdout).toMatch(
      /Unrecorded: +cannot patch jobsets\/status: /,
    );
    await run.untilEvent('RestartJobSetFailurePolicyAction');
    scene.told.push(await run.status().then(({ unrecorded }) => unrecorded!));
    // It names the first few, and other tests of this site have theirs.
    expect(await jobset(['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/FAIL +workflows .*cannot /),
    });
    lift();
    await run.untilAttempt(1);
    await run.succeed();
    expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1, restartsCountTowardsMax: 1 });
    expect(run.timesCreated()).toBe(2);
  },
);

scenario('a JobSet whose annotations are full restarts and completes, and says why it is blocked', async (scene) => {
  const run = await scene.submit(jobSet({ a: {} }, blocking));
  await run.untilReady();
  await run.untilQuiet(1000);
  const used = Object.entries<string>(run.object.metadata.annotations).flat().join('').length;
  await run.patch({ metadata: { annotations: { notes: 'x'.repeat(256 * 1024 - used - 'notes'.length) } } });
  // To the checker this is a refusal like those of the proxy.
  scene.site.proxy.refusals.push({
    request: 'patch jobsets',
    namespace: scene.namespace,
    from: Date.now(),
    until: Date.now() + 60_000,
    times: 0,
    fault: hangs,
  });
  await run.fail('a');
  await run.untilAttempt(1);
  expect((await run.untilCondition('Blocked')).message).toMatch(/cannot patch jobsets: .*262144/);
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1 });
});

scenario('a suspension that is refused keeps no restart waiting', async ({ submit, site, namespace }) => {
  const run = await submit(jobSet({ a: {} }, blocking));
  await run.untilReady();
  const isSuspension = (call) => call.namespace === namespace && call.kind === 'patch jobsets' && call.body.spec;
  const { remove } = site.proxy.inject(isSuspension, FAULTS.refused, Infinity);
  await run.workflow.signal('suspend');
  await run.fail('a');
  await run.untilNamed('patch jobsets');
  await run.untilAttempt(1);
  await run.untilReady();
  remove();
  await run.untilSuspended();
});
