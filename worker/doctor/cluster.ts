import { otherTaskQueue } from '../../activities/assignment.js';
import { isOurCrd } from '../../activities/ownership.js';
import { Kube } from '../../kube/client.js';
import type { KubeSource } from '../../kube/config.js';
import { API_VERSION, CRD_NAME, TASK_QUEUE_LABEL, taskQueueLabel } from '../../model/api/names.js';
import { crds } from '../../model/api/resources.js';
import { count, listSome } from '../../model/text.js';
import { servesOurVersion, UNDER_UPSTREAMS_CRD } from '../install.js';
import { listJobSets, type Scope } from '../namespaces.js';
import { AGENT_POLICY, EDIT_POLICY, type Policy, policyState } from '../policy.js';
import { failed, type Finding, ok, type Outcome, runChecks, skipChecks, skipped, warning } from './finding.js';
import { checkPermissions, type PermissionOptions } from './permissions.js';
import { checkUpstream } from './upstream.js';

const CHECKS = {
  CRD: checkCrd,
  'admission policy': checkEditPolicy,
  "agents' policy": (kube: Kube) => checkPolicy(kube, AGENT_POLICY, 'an agent may change only its own pod'),
  permissions: checkPermissions,
  installations: checkInstallations,
  upstream: checkUpstream,
};

export async function examineCluster(options: KubeSource & PermissionOptions & Scope): Promise<Finding[]> {
  try {
    const kube = new Kube(options);
    const version: { gitVersion: string } = await kube.request('GET', '/version', undefined, {
      timeoutMs: 5000,
      tries: 1,
    });
    const findings = await runChecks(CHECKS, kube, options);
    kube.close();
    return [{ subject: 'cluster', ...ok(`${kube.server}, Kubernetes ${version.gitVersion}`) }, ...findings];
  } catch (error) {
    const outcome = failed((error as Error).message, 'Check KUBECONFIG and --context; try `kubectl version`.');
    return [{ subject: 'cluster', ...outcome }, ...skipChecks(CHECKS, 'needs the cluster')];
  }
}

async function checkCrd(kube: Kube): Promise<Outcome> {
  const crd = await kube.get(crds, { name: CRD_NAME });
  if (!crd) return failed(`${CRD_NAME} is not installed`, 'Run `jobset install`.');
  if (crd.metadata.deletionTimestamp) {
    return failed('it is being deleted, and every JobSet with it', 'Once it is gone, run `jobset install`.');
  }
  if (!servesOurVersion(crd)) return failed(`it does not serve ${API_VERSION}`, "Upgrade upstream's CRD.");
  if (isOurCrd(crd)) return ok('ours, so JobSets without managedBy are ours too');
  if (crd.spec.conversion?.strategy === 'Webhook' && crd.spec.versions.length > 1) {
    return warning(
      "upstream's, with versions that only its webhook can convert",
      "Keep upstream's controller running.",
    );
  }
  return { ...ok("upstream's"), remedy: UNDER_UPSTREAMS_CRD };
}

async function checkEditPolicy(kube: Kube): Promise<Outcome> {
  const crd = await kube.get(crds, { name: CRD_NAME });
  if (!crd || isOurCrd(crd))
    return checkPolicy(kube, EDIT_POLICY, 'the API server refuses edits of what cannot change');
  return (await policyState(kube, EDIT_POLICY)) === 'absent'
    ? skipped("not used under upstream's CRD")
    : warning("it is in force under upstream's CRD", 'Run `kubectl delete -f deploy/policy.yaml`.');
}

async function checkPolicy(kube: Kube, policy: Policy, effect: string): Promise<Outcome> {
  const state = await policyState(kube, policy);
  if (state === 'current') return ok(effect);
  return warning(state === 'absent' ? `missing, so ${policy.lack}` : 'of another release', 'Run `jobset install`.');
}

async function checkInstallations(kube: Kube, scope: Scope): Promise<Outcome> {
  const live = (await listJobSets(kube, scope)).filter(({ status }) => !status?.terminalState);
  const queues = live.flatMap(({ metadata }) => otherTaskQueue(metadata, scope.taskQueue) ?? []);
  if (queues.length === 0) return ok('no other task queue has JobSets here');
  const [first, ...others] = new Set(queues);
  const relabel = `kubectl label jobsets -n NAMESPACE -l ${TASK_QUEUE_LABEL}=${first} --overwrite ${TASK_QUEUE_LABEL}=${taskQueueLabel(scope.taskQueue)}`;
  return warning(
    `other task queues run ${count(queues.length, 'JobSet')} here (${listSome([first ?? '', ...others], 5)}), and a new one goes to whichever is first`,
    `Give each its own --namespaces, or all but one --assigned-only. If its workers are gone: ${relabel}`,
  );
}
