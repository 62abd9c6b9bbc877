import { expect } from '@jest/globals';
import { Client } from '@temporalio/client';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { JobSetNotAllowedError } from '../../client/index.js';
import { jobs, jobSets, namespaces } from '../../model/api/resources.js';
import { ensureWatcher } from '../../watcher/election.js';
import { newAccount, writeKubeconfig } from '../support/accounts.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { asText, unlessUnknown } from '../support/histories.js';
import { blocking } from '../support/recovery.js';
import { WorkerProcess } from '../support/worker-process.js';

const rbac = (plural) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', plural });

soloScenario(
  'a confined worker needs rights in its namespace alone, and serves no other',
  { workers: 0 },
  async (scene) => {
    const { submit, jobset, kube, namespace, site } = scene;
    const token = await newAccount(kube, namespace, 'confined');
    const binding = (role) => ({
      metadata: { name: namespace },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: `temporal-jobset-${role}` },
      subjects: [{ kind: 'ServiceAccount', namespace, name: 'confined' }],
    });
    await kube.create(rbac('rolebindings'), { namespace }, binding('workloads'));
    const reader = await kube.create<any>(rbac('clusterrolebindings'), {}, binding('cluster-reader'));
    // It goes with the namespace, since the worker needs it until the test has been judged.
    const { uid } = (await kube.get(namespaces, { name: namespace }))!.metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: namespace, uid }];
    await kube.patch(rbac('clusterrolebindings'), reader.metadata, 'merge', { metadata: { ownerReferences } });
    const other = `${namespace}-other`;
    await kube.create(namespaces, {}, { metadata: { name: other, ownerReferences } });

    const worker = await site.startWorker(['--kubeconfig', writeKubeconfig(site.folder, { user: { token } })]);
    await kube.create(jobSets, { namespace: other }, jobSet({ a: {} }, { name: 'by-kubectl' }));
    await expect(site.client.apply(jobSet({ a: {} }), { namespace: other })).rejects.toThrow(JobSetNotAllowedError);
    expect(await jobset(['delete', 'by-kubectl', '-n', other])).toMatchObject({ code: 2 });

    const run = await submit(jobSet({ a: {} }, { failurePolicy: { maxRestarts: 1 } }), 'client');
    await run.fail('a');
    await run.untilAttempt(1);
    await run.succeed();
    expect(await run.result()).toMatchObject({ terminalState: 'Completed' });
    expect((await jobset(['get', '-A', '-o', 'name'])).stdout).toMatch(/^\S*js\n$/);

    const untouched = (await kube.list(jobSets, { namespace: other })).items;
    expect(untouched.map(({ metadata, status }) => [metadata.name, status])).toEqual([['by-kubectl', undefined]]);
    expect((await kube.list(jobs, { namespace: other })).items).toEqual([]);
    expect(worker.log.join('\n')).not.toContain('forbidden');

    const doctor = ['doctor', '--service-account', `${namespace}/confined`];
    expect((await jobset([...doctor, '--namespaces', namespace])).stdout).toMatch(/^ok +permissions/m);
    expect((await jobset([...doctor, '--namespaces', other])).stdout).toMatch(/^FAIL +permissions/m);
  },
);

soloScenario(
  "a worker refuses another cluster's task queue until its watcher is deleted",
  { workers: 0 },
  async (scene) => {
    const { jobset, namespace, site } = scene;
    await ensureWatcher(site.temporal, site.taskQueue, { cluster: 'uid-of-production', namespaces: [namespace] });
    expect(await jobset(['worker', '--namespaces', namespace])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: .*cluster.*\n$/),
    });
    const workflowId = `${site.taskQueue}/watcher`;
    await site.temporal.workflowService.deleteWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId },
    });
    const watcher = site.temporal.workflow.getHandle(workflowId);
    await scene.until('the watcher is gone', async () => !(await unlessUnknown(watcher.describe())));
    const worker = await site.startWorker();
    expect(await site.watchingWorker()).toBe(worker);
  },
);

soloScenario(
  '--kubernetes-only refuses every change through Temporal',
  { flags: ['--kubernetes-only'] },
  async (scene) => {
    const { submit, jobset, kube, namespace } = scene;
    await expect(submit(jobSet({ a: {} }, { name: 'refused' }), 'client')).rejects.toThrow(/kubernetes-only/);
    expect(await kube.get(jobSets, { namespace, name: 'refused' })).toBeUndefined();

    const run = await submit(jobSet({ a: {} }), 'kubectl');
    await run.untilReady();
    const edit = scene.place(jobSet({ a: {} }, { suspend: true }));
    for (const args of [
      ['apply', '-f', '-'],
      ...['suspend', 'delete', 'restart', 'stop'].map((verb) => [verb, 'js']),
    ]) {
      const { code, stderr } = await jobset([...args, '-n', namespace], { input: edit });
      expect({ args, code, stderr }).toEqual({ args, code: 2, stderr: expect.stringContaining('kubernetes-only') });
    }
    await run.workflow.signal('suspend');
    await run.untilEvent('SignalRefused');
    expect(await run.status()).toMatchObject({ state: 'Running', restarts: 0 });
    expect(run.object.metadata.generation).toBe(1);

    await run.suspend();
    await run.untilSuspended();
  },
);

soloScenario('with a codec, Temporal holds no manifest and no log line in the clear', { workers: 0 }, async (scene) => {
  const { follow, jobset, histories, namespace, site } = scene;
  const env = {
    JOBSET_CODEC: fileURLToPath(new URL('../../examples/codec.js', import.meta.url)),
    PAYLOAD_KEY: randomBytes(32).toString('base64'),
  };
  // The harness reads workflows too.
  process.env.PAYLOAD_KEY = env.PAYLOAD_KEY;
  const { default: codec } = await import(env.JOBSET_CODEC);
  site.temporal = new Client({ connection: site.temporal.connection, dataConverter: { payloadCodecs: [codec] } });
  const worker = new WorkerProcess('encrypting', ['--namespaces', namespace], { ...site.env, ...env });
  site.workers.push(worker);
  await worker.ready;

  const input = scene.place(jobSet({ a: { pod: { labels: { model: 'confidential-label' } } } }));
  expect(await jobset(['apply', '-f', '-'], { input, env })).toMatchObject({ code: 0 });
  const run = await follow('js');
  await run.fail('a', { log: 'panic: confidential-line' });
  expect(await jobset(['wait', 'js', '-n', namespace], { env })).toMatchObject({ code: 100 });
  expect((await jobset(['history', 'js', '-n', namespace], { env })).stdout).toContain('confidential-line');
  const kept = await jobset(['logs', 'js', '--attempt', '0', '-n', namespace], { env });
  expect(kept.stdout).toContain('confidential-line');

  const stored = asText(await histories());
  expect(stored).toContain('binary/aes-256-gcm');
  // The second is how anything that is gzipped begins in Base64.
  expect(stored).not.toMatch(/confidential|H4sIAAAA/);

  const keyless = [jobset(['history', 'js', '-n', namespace]), jobset(['worker', '--namespaces', namespace])];
  for (const result of await Promise.all(keyless)) {
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .*codec.*\n$/) });
  }
});

soloScenario(
  "under the first release's role a JobSet restarts with its cause, and what is lacking is named",
  { workers: 0 },
  async ({ submit, jobset, kube, namespace, site }) => {
    const token = await newAccount(kube, namespace, 'old');
    const subjects = [{ kind: 'ServiceAccount', namespace, name: 'old' }];
    const { uid } = (await kube.get(namespaces, { name: namespace }))!.metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: namespace, uid }];
    const released = execFileSync('git', ['show', '43580ce:deploy/rbac.yaml'], { encoding: 'utf8' });
    const roles = parseAllDocuments(released).flatMap((each) => (each.has('rules') ? each.toJS() : []));
    for (const [i, { rules }] of roles.entries()) {
      const metadata = { name: `${namespace}-${i}`, ownerReferences };
      const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: metadata.name };
      await kube.create(rbac('clusterroles'), {}, { metadata, rules });
      await kube.create(rbac('clusterrolebindings'), {}, { metadata, roleRef, subjects });
    }
    await site.startWorker(['--kubeconfig', writeKubeconfig(site.folder, { user: { token } })]);

    const stuck = await submit(jobSet({ a: { pod: { nodeSelector: { rack: 'none' } } } }, { name: 'stuck' }));
    const run = await submit(jobSet({ a: {} }, { ...blocking, options: { 'node-failure-timeout': '1s' } }));
    expect((await run.untilCondition('DetectionPaused')).message).toContain('cannot watch pods');
    await run.fail('a', { exitCode: 9, log: 'last words' });
    await run.untilAttempt(1);
    await run.untilReady();
    await run.handle.wait({ for: 'Running' });
    await run.succeed();
    expect((await run.result()).attempts[0]!.cause).toMatchObject({ exitCode: 9, lastLines: ['last words'] });

    expect((await stuck.untilCondition('PodsNotReady')).message).toContain('cannot watch pods');
    expect((await jobset(['doctor', '--service-account', `${namespace}/old`])).stdout).toMatch(
      /^warn\w* +permissions .* may not watch pods; list, watch events; list workloads; list, watch nodes/im,
    );
  },
);
