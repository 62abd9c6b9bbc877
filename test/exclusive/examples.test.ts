import { expect, test } from '@jest/globals';
import { mkdtempSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import getPort from 'get-port';
import { parse } from 'yaml';
import { pods } from '../../model/api/resources.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';
import { BLOCKS } from '../support/manual.js';
import { attemptOf, isDeleting } from '../support/objects.js';
import { JOBSET_BIN, runProgram } from '../support/programs.js';
import { createdAt, setOptions, untilBlockedBy, withOwnNode } from '../support/recovery.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';

const example = (name = '') => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
const manifestOf = (file: string) => parse(readFileSync(example(file), 'utf8'));
const podSpecOf = (manifest, role: number) => manifest.spec.replicatedJobs[role].template.spec.template.spec;

const { scenario } = sharedSite();

// Those that run long enough for a reader to meddle are cut short.
const endings: Record<string, { reason: string; restarts?: number; play?: (run: Run) => Promise<unknown> }> = {
  'deadline.yaml': { reason: 'DeadlineExceeded' },
  'demo.yaml': { reason: 'AllJobsCompleted' },
  'force-delete-after.yaml': { reason: 'AllJobsCompleted', play: (run) => run.succeed() },
  'gang.yaml': { reason: 'AllJobsCompleted', play: (run) => run.untilReady().then(() => run.succeed('workers')) },
  'hello.yaml': { reason: 'AllJobsCompleted' },
  'hold.yaml': {
    reason: 'AllJobsCompleted',
    restarts: 1,
    play: (run) => run.untilCondition('Held').then(() => run.handle.restart()),
  },
  'restart-backoff.yaml': { reason: 'AllJobsCompleted', restarts: 3 },
  'startup-timeout.yaml': { reason: 'ReachedMaxRestarts', restarts: 1 },
  'suspend-strategy.yaml': { reason: 'AllJobsCompleted', play: (run) => run.resume().then(() => run.succeed()) },
  'train.yaml': { reason: 'AllJobsCompleted' },
};

test('the example manifests are all run here', () => {
  expect(readdirSync(example()).filter((file) => file.endsWith('.yaml'))).toEqual(Object.keys(endings));
});

for (const [file, { reason, restarts = 0, play }] of Object.entries(endings)) {
  scenario(`the example ${file} ends with ${reason}`, async ({ kubectl, follow, simulate }) => {
    await simulate({ 'run-for': '1s' });
    await kubectl(['apply', '-f', example(file)]);
    const run = await follow(manifestOf(file).metadata.name);
    await play?.(run);
    const report = await run.result();
    expect([run.condition(report.state).reason, report.restarts]).toEqual([reason, restarts]);
  });
}

const tested = BLOCKS.filter((block) => block.tested);
const exampleOn = (page: string) => tested.find((block) => block.page === `docs/${page}.md`)!.code;

test("the manual's tested blocks are all run here", () => {
  const pages =
    'causes in-place library migrating operations protocol recovery reports sandbox security unattended upgrades';
  expect(tested.map(({ page }) => page)).toEqual(pages.split(' ').map((page) => `docs/${page}.md`));
});

/** Runs a page's commands as they are written, in a folder that has examples/ and deploy/, and throws if one fails. */
async function type({ site, namespace }: Scene, page: string) {
  const cwd = mkdtempSync(join(site.folder, 'reader-'));
  symlinkSync(example(), join(cwd, 'examples'));
  symlinkSync(example('../deploy'), join(cwd, 'deploy'));
  const script = [
    `temporal() { '${join(site.info.bin, 'temporal')}' "$@"; }`,
    `jobset() { '${process.execPath}' '${JOBSET_BIN}' "$@"; }`,
    `kubectl() { '${join(site.info.bin, 'kubectl')}' --namespace ${namespace} --cache-dir . "$@"; }`,
    exampleOn(page),
  ];
  const env = { ...site.env, JOBSET_NAMESPACE: namespace };
  const { code, stdout, stderr } = await runProgram('sh', ['-ec', script.join('\n')], { cwd, env });
  if (code !== 0) throw new Error(`the commands of docs/${page}.md ended with ${code}:\n${stdout}${stderr}`);
  return { stdout, file: (name: string) => readFileSync(join(cwd, name), 'utf8') };
}

const port = await getPort({ host: '127.0.0.1' });

soloScenario(
  'the manual takes the training example past a deleted pod to a message and a report',
  { flags: ['--notify', `team=http://127.0.0.1:${port}`] },
  async (scene) => {
    const webhook = runProgram(process.execPath, [example('webhook.js'), String(port)]);
    try {
      // Simulated pods stand in for PyTorch, which `npm run long-run` has.
      await scene.simulate({ log: 'step {n}/300 loss 0.5', 'log-every': '100ms' });
      scene.kube.deleted.push('*');
      const finish = async () => {
        const run = await scene.follow('training');
        await run.untilAttempt(1);
        await run.succeed();
      };
      const [{ stdout, file }] = await Promise.all([type(scene, 'unattended'), finish()]);
      expect(stdout).toContain('Disrupted');
      expect(file('training.html')).toMatch(/<html[^]*training/);
      await scene.until('the message comes', () => webhook.output.stdout.includes('has completed after 1 restart'));
    } finally {
      webhook.child.kill();
    }
  },
);

scenario('the manual mends a held JobSet', async (scene) => {
  await scene.simulate({ 'run-for': '1s' });
  expect((await type(scene, 'recovery')).stdout).toMatch(/State: +Held/);
  const run = await scene.follow('hold');
  expect(await run.result()).toMatchObject({ state: 'Completed', restarts: 1 });
  expect(podSpecOf(run.object, 0).containers[0].command).toContain('--batch=512');
});

scenario('the manual finds the cause and the log of an earlier attempt', async (scene) => {
  expect((await type(scene, 'causes')).stdout).toMatch(/Attempt 2:[^]*\[.*\] cannot reach the data store\n/);
});

scenario('the manual reports on one run and on all', async (scene) => {
  await scene.simulate({ 'run-for': '1s' });
  const { file } = await type(scene, 'reports');
  expect(file('hello.html')).toMatch(/<html[^]*hello/);
  expect(file('runs.csv')).toContain('hello');
});

scenario('the manual tries the sandbox', async (scene) => {
  await scene.simulate({ 'run-for': '1s' });
  expect((await type(scene, 'sandbox')).stdout).toMatch(/hello completed[^]*\] hello\n/);
});

scenario('the manual runs a JobSet with the command `temporal`', async (scene) => {
  await scene.simulate({ 'run-for': '5s' });
  expect((await type(scene, 'protocol')).stdout).toMatch(/COMPLETED[^]*AllJobsCompleted/);
});

scenario('the manual opens a namespace', async (scene) => {
  await scene.setOpen(false);
  await expect(scene.site.client.apply(scene.place(manifestOf('hello.yaml')))).rejects.toThrow('open-to');
  await type(scene, 'security');
  await (await scene.follow('hello')).untilReady();
});

scenario('the manual gives the pods agents', async (scene) => {
  await type(scene, 'in-place');
  const run = await scene.follow('train');
  await run.untilReady();
  expect(run.object.spec.failurePolicy.restartStrategy).toBe('InPlaceRestart');
  expect(run.pods('ranks')[0].spec.serviceAccountName).toBe('jobset-agent');
});

scenario('the manual shows what is live before leaving', async (scene) => {
  await (await scene.submit(jobSet({ w: {} }, { name: 'live' }))).untilReady();
  expect((await type(scene, 'migrating')).stdout).toContain(`${scene.namespace}/live`);
});

scenario('the manual finds the JobSets that keep restarting', async (scene) => {
  const restarting = (name: string, times: number) => {
    const w = { simulate: { 'run-for': '0s', 'exit-code': 1, 'fail-attempts': times } };
    return scene.submit(jobSet({ w, idle: {} }, { name, failurePolicy: { maxRestarts: times } }));
  };
  const [often, seldom] = await Promise.all([restarting('often', 3), restarting('seldom', 2)]);
  await Promise.all([often.untilAttempt(3), seldom.untilAttempt(2)]);
  const found = async () =>
    (await type(scene, 'operations')).stdout.match(new RegExp(`(?<=${scene.namespace}/)\\w+`, 'g'));
  expect(await scene.until('the list has caught up', found)).toEqual(['often']);
});

soloScenario('the manual renews the watcher after an upgrade, and a JobSet goes on', {}, async (scene) => {
  const { site } = scene;
  const run = await scene.submit(jobSet({ w: {} }, { failurePolicy: { maxRestarts: 1 } }));
  await run.untilReady();
  await site.watchingWorker();
  const watcher = site.temporal.workflow.getHandle(`${site.taskQueue}/watcher`);
  const before = await watcher.describe();
  expect((await type(scene, 'upgrades')).stdout).toMatch(/^ok +watcher /m);
  await run.fail('w');
  await run.untilAttempt(1);
  expect((await watcher.describe()).runId).not.toBe(before.runId);
});

scenario("the manual's program runs a JobSet through the library", async ({ site, namespace, simulate }) => {
  await simulate({ 'run-for': '0s' });
  const env = { ...site.env, JOBSET_NAMESPACE: namespace };
  const input = exampleOn('library');
  const { code, stdout } = await runProgram(process.execPath, ['--input-type=module'], { input, env, cwd: example() });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^hello-\w+ completed after 0 restarts\n$/)]);
});

scenario('a lost node costs the gang no restart, nor does an eviction, but a crash does', ({ submit, kube, harms }) =>
  withOwnNode(kube, 'node-3', async (node) => {
    const manifest = manifestOf('gang.yaml');
    delete manifest.spec.replicatedJobs[0].template.spec.template.metadata;
    const labelSelector = { matchLabels: { 'jobset.sigs.k8s.io/replicatedjob-name': 'workers' } };
    const apart = [{ topologyKey: 'kubernetes.io/hostname', labelSelector }];
    const { tolerations, affinity } = node.placement;
    const podAntiAffinity = { requiredDuringSchedulingIgnoredDuringExecution: apart };
    Object.assign(podSpecOf(manifest, 0), { tolerations, affinity: { ...affinity, podAntiAffinity } });
    const run = await submit(manifest);
    await run.untilReady();
    const lost = run.pods().filter(({ spec }) => spec.nodeName === node.name);
    expect(lost).toHaveLength(1);

    harms.push({ reason: 'NodeLost', attempt: 0 });
    await node.kill();
    await createdAt(run, 1);
    await run.untilReady();
    expect(run.object.status).toMatchObject({ restarts: 1, restartsCountTowardsMax: 0 });
    expect(run.pods().map(({ spec }) => spec.nodeName)).not.toContain(node.name);
    const forced = (await run.events()).filter(({ reason }) => reason === 'PodForceDeleted');
    for (const { metadata } of lost) {
      expect(forced.map(({ message }) => message).join()).toContain(`${metadata.name} on node ${node.name}`);
    }

    const { name, namespace } = run.pods('workers')[0].metadata;
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
    await kube.request('POST', `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, eviction);
    await run.untilAttempt(2);
    await run.fail('workers');
    await run.untilAttempt(3);
    await run.succeed('workers');
    const report = await run.result();
    expect(report).toMatchObject({ state: 'Completed', restarts: 3, restartsCountTowardsMax: 1 });
    expect(report.attempts.map(({ cause }) => cause?.rule)).toEqual(['nodeLost', 'disrupted', undefined, undefined]);
    expect(report.attempts[0]!.cause!.node).toBe(node.name);
  }),
);

scenario(
  'a lost node holds a restart, named in the status, until its pods are forced in any phase',
  ({ submit, kube, harms }) =>
    withOwnNode(kube, 'node-6', async (node) => {
      const pod = { ...node.placement, terminationGracePeriodSeconds: 2 };
      const pulling = { pod, simulate: { 'waiting-reason': 'ContainerCreating' } };
      const failurePolicy = { maxRestarts: 1, restartStrategy: 'BlockingRestart' };
      const run = await submit(jobSet({ running: { pod }, pending: pulling, held: { pod } }, { failurePolicy }));
      await run.untilReady('running');
      await run.untilReady('held');
      await run.until(() => run.pods('pending')[0]?.status.containerStatuses);
      const lost = run.pods();
      const held = run.pods('held')[0].metadata;
      const theirs = 'example.com/audit';
      await kube.patch(pods, held, 'strategic', { metadata: { finalizers: [theirs] } });

      harms.push({ reason: 'NodeLost', attempt: 0 });
      await node.kill();
      for (const pod of lost) await untilBlockedBy(run, pod);
      await run.untilQuiet(4000);
      expect(
        run
          .pods()
          .map(({ status }) => status.phase)
          .sort(),
      ).toEqual(['Pending', 'Running', 'Running']);
      expect(run.pods().every(isDeleting)).toBe(true);

      await setOptions(run, { 'force-delete-after': '1s' });
      await run.until(() => run.pods().length === 1 && run.pods()[0].metadata.deletionGracePeriodSeconds === 0);
      await run.untilQuiet(1000);
      expect(run.pods()[0].metadata).toMatchObject({ name: held.name, finalizers: [theirs] });
      expect(run.timesCreated()).toBe(3);

      await kube.patch(pods, held, 'merge', { metadata: { finalizers: null } });
      await run.untilReady('running');
      expect(attemptOf(run.job('running'))).toBe(1);
      expect((await run.events()).filter(({ reason }) => reason === 'PodForceDeleted')).toHaveLength(3);
    }),
);

scenario('a lost node keeps no pod of a Job that a stop deletes, if the JobSet opts in', ({ submit, kube }) =>
  withOwnNode(kube, 'node-2', async (node) => {
    // It is never evicted, so its Job still runs when the stop comes.
    const pod = { ...node.placement, tolerations: [{ operator: 'Exists' }], terminationGracePeriodSeconds: 2 };
    const run = await submit(jobSet({ w: { pod } }, { options: { 'force-delete-after': '1s' } }));
    await run.untilReady();
    await node.kill();
    expect(await run.handle.stop()).toMatchObject({ state: 'Failed' });
    await run.until(() => run.pods().length === 0);
    expect((await run.untilEvent('PodForceDeleted')).message).toContain(node.name);
  }),
);

const sweep = ({ site, namespace }: Scene, ...rates: string[]) =>
  runProgram(process.execPath, [example('sweep/run.js'), ...rates], {
    env: { ...site.env, JOBSET_NAMESPACE: namespace },
  });

async function stepOf(scene: Scene, program: ReturnType<typeof sweep>, step: string) {
  const name = await scene.until('the sweep starts', () => /started (\S+)/.exec(program.output.stdout)?.[1]);
  return scene.follow(`${name}-${step}`);
}

scenario(
  "a workflow of the user's own prepares, sweeps in parallel past a trial that fails, and evaluates the best",
  async (scene) => {
    const program = sweep(scene, '0.001', '0.01', '1');
    const prepare = await stepOf(scene, program, 'prepare');
    await prepare.untilReady();
    expect(scene.stream.existing('JobSet')).toHaveLength(1);
    await prepare.succeed();
    for (const index of [0, 1, 2]) await (await stepOf(scene, program, `trial-${index}`)).untilReady();
    await scene.simulate({ 'run-for': '0s' });

    const { code, stdout, stderr } = await program;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toContain('rate 0.001: loss 1.25\nrate 0.01: loss 0.25\nrate 1: diverged\nthe best rate is 0.01\n');
    const evaluate = await stepOf(scene, program, 'evaluate');
    expect(evaluate.object.status.terminalState).toBe('Completed');
    expect(JSON.stringify(evaluate.object.spec)).toContain('the model of rate 0.01');
  },
);

scenario("a workflow of the user's own is thrown the failure of its JobSet", async (scene) => {
  const program = sweep(scene, '0.1');
  await (await stepOf(scene, program, 'prepare')).fail('main');
  expect(await program).toMatchObject({ code: 1, stderr: expect.stringMatching(/^JobSetFailed: FailedJobs: /) });
  expect(scene.stream.existing('JobSet')).toHaveLength(1);
});

scenario("a workflow of the user's own stops its JobSets when it is cancelled", async (scene) => {
  const program = sweep(scene, '0.1', '0.01');
  await (await stepOf(scene, program, 'prepare')).succeed();
  const trials = await Promise.all(['trial-0', 'trial-1'].map((step) => stepOf(scene, program, step)));
  for (const run of trials) await run.untilReady();
  program.child.kill('SIGINT');
  expect(await program).toMatchObject({ code: 1, stderr: expect.stringMatching(/^CancelledFailure: /) });
  for (const run of trials) {
    expect((await run.untilCondition('Failed')).reason).toBe('Stopped');
    await run.untilGone();
  }
});
