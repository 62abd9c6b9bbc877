import { isOurCrd } from '../../activities/ownership.js';
import { Kube } from '../../kube/client.js';
import type { KubeSource } from '../../kube/config.js';
import { API_VERSION, CRD_NAME } from '../../model/names.js';
import { crds } from '../../model/resources.js';
import { servesOurVersion, UNDER_UPSTREAMS_CRD } from '../install.js';
import { failed, type Finding, ok, type Outcome, runChecks, skipped, warning } from './finding.js';
import { checkPermissions, type PermissionOptions } from './permissions.js';
import { checkUpstream } from './upstream.js';

export type ClusterOptions = KubeSource & PermissionOptions;

export async function examineCluster(options: ClusterOptions): Promise<Finding[]> {
  let kube: Kube;
  let version: { gitVersion: string };
  try {
    kube = new Kube(options);
    version = await kube.request('GET', '/version', undefined, { timeoutMs: 5000, tries: 1 });
  } catch (error) {
    return [
      {
        subject: 'cluster',
        ...failed((error as Error).message, 'Check KUBECONFIG and --context; try `kubectl version`.'),
      },
      ...['CRD', 'permissions', 'upstream'].map((subject) => ({ subject, ...skipped('needs the cluster') })),
    ];
  }
  const findings = await runChecks({
    cluster: () => Promise.resolve(ok(`${kube.server}, Kubernetes ${version.gitVersion}`)),
    CRD: () => checkCrd(kube),
    permissions: () => checkPermissions(kube, options),
    upstream: () => checkUpstream(kube),
  });
  kube.close();
  return findings;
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
