import { isOurCrd } from '../../activities/ownership.js';
import { Kube } from '../../kube/client.js';
import type { KubeSource } from '../../kube/config.js';
import { API_VERSION, CRD_NAME } from '../../model/api/names.js';
import { crds } from '../../model/api/resources.js';
import { servesOurVersion, UNDER_UPSTREAMS_CRD } from '../install.js';
import { policyState } from '../policy.js';
import { failed, type Finding, ok, type Outcome, runChecks, skipChecks, skipped, warning } from './finding.js';
import { checkPermissions, type PermissionOptions } from './permissions.js';
import { checkUpstream } from './upstream.js';

const CHECKS = {
  CRD: checkCrd,
  'admission policy': checkPolicy,
  permissions: checkPermissions,
  upstream: checkUpstream,
};

export async function examineCluster(options: KubeSource & PermissionOptions): Promise<Finding[]> {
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

async function checkPolicy(kube: Kube): Promise<Outcome> {
  const [crd, state] = await Promise.all([kube.get(crds, { name: CRD_NAME }), policyState(kube)]);
  if (crd && !isOurCrd(crd)) {
    return state === 'absent'
      ? skipped("not used under upstream's CRD")
      : warning("it is in force under upstream's CRD", 'Run `kubectl delete -f deploy/policy.yaml`.');
  }
  if (state === 'current') return ok('the API server refuses edits of what cannot change');
  const detail =
    state === 'absent' ? 'missing, so only workers refuse an edit of a Job template' : 'of another release';
  return warning(detail, 'Run `jobset install`.');
}
