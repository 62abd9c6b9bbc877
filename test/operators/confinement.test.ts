import { expect } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { parseAllDocuments } from 'yaml';
import { JobSetNotAllowedError } from '../../client/index.js';
import { jobs, jobSets, namespaces } from '../../model/api/resources.js';
import { ensureWatcher } from '../../watcher/election.js';
import { newAccount, rbac, writeKubeconfig } from '../support/accounts.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { unlessUnknown } from '../support/histories.js';
import { blocking } from '../support/recovery.js';
import type { Scene } from '../support/scene.js';

/** No worker can do without its key. `bind` gives the account a ClusterRole too. */
async function grantKey({ kube, namespace }: Scene, name: string) {
  const subjects = [{ kind: 'ServiceAccount', namespace, name }];
  const { uid } = (await kube.get(namespaces, { name: namespace }))!.metadata;
  // These go with the namespace, since the worker needs them until the test has been judged.
  const metadata = {
    name: namespace,
    ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: namespace, uid }],
  };
  const binding = (kind, role) => ({
    metadata,
    subjects,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: role },
  });
  await kube.create(rbac('rolebindings'), { namespace: 'temporal-jobset' }, binding('Role', 'temporal-jobset-key'));
  return { ...metadata, bind: (role) => kube.create(rbac('clusterrolebindings'), {}, binding('ClusterRole', role)) };
}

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
    const { ownerReferences, bind } = await grantKey(scene, 'confined');
    await bind('temporal-jobset-cluster-reader');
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
  "with little more than the first release's role a JobSet restarts with its cause, and what is lacking is named",
  { workers: 0 },
  async (scene) => {
    const { submit, jobset, kube, namespace, site } = scene;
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
    const asOld = ['--kubeconfig', writeKubeconfig(site.folder, { user: { token } })];
    const refusal = async () => (await jobset(['worker', '--namespaces', namespace, ...asOld])).stderr;
    expect(await refusal()).toMatch(/^error: cannot keep the workers' key.*apply deploy\/rbac.yaml/m);
    const { bind } = await grantKey(scene, 'old');
    expect(await refusal()).toMatch(/^error: .*list.*namespaces/m);
    const rules = [
      { apiGroups: [''], resources: ['namespaces'], verbs: ['get', 'list', 'watch'] },
      { apiGroups: [''], resources: ['configmaps', 'persistentvolumeclaims'], verbs: ['*'] },
    ];
    await kube.create(rbac('clusterroles'), {}, { metadata: { name: namespace, ownerReferences }, rules });
    await bind(namespace);
    await site.startWorker(asOld);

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
      /^warn\w* +permissions .* may not watch pods; list, watch events; list, patch, delete workloads; patch, list, watch nodes/im,
    );
  },
);
