/** Asks the API server about each right that deploy/rbac.yaml grants, so that the two cannot drift apart. */
import type { V1ClusterRole, V1ClusterRoleBinding, V1ResourceAttributes } from '@kubernetes/client-node';
import type { Kube, Resource } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { objectsIn } from '../package-file.js';
import { failed, ok, type Outcome, warning } from './finding.js';

interface Account {
  namespace: string;
  name: string;
}

export interface PermissionOptions {
  namespaces?: string[];
  ownNamespace: string;
  serviceAccount?: Account;
}

type Review = Resource<{ status: { allowed: boolean } }>;

const selfReviews: Review = { apiVersion: 'authorization.k8s.io/v1', plural: 'selfsubjectaccessreviews' };
const reviews: Review = { apiVersion: 'authorization.k8s.io/v1', plural: 'subjectaccessreviews' };
const serviceAccounts: Resource<object> = { apiVersion: 'v1', plural: 'serviceaccounts' };

const SHIPPED_ACCOUNT = 'temporal-jobset-worker';
const WORKLOADS_ROLE = 'temporal-jobset-workloads';
/** Without these a worker runs JobSets, but tells and notices less. */
const DISPENSABLE = [
  'watch pods',
  'list events',
  'watch events',
  ...['list', 'patch', 'delete'].map((verb) => `${verb} workloads`),
  'list nodes',
  'watch nodes',
  'patch nodes',
];

export async function checkPermissions(kube: Kube, options: PermissionOptions): Promise<Outcome> {
  const usual = { namespace: options.ownNamespace, name: SHIPPED_ACCOUNT };
  const shipped = async () => (await unless([403], kube.get(serviceAccounts, usual))) && usual;
  const account = options.serviceAccount ?? (await shipped());
  const needed = await neededRights(options);
  const allowed = await Promise.all(needed.map((right) => isAllowed(kube, account, right)));
  const lacking = needed.filter((_, i) => !allowed[i]);

  const who = account ? `the service account ${account.namespace}/${account.name}` : 'the current user';
  if (lacking.length === 0) return ok(`${who} may do all that a worker does`);
  const essential = lacking.some(({ verb, resource }) => !DISPENSABLE.includes(`${verb} ${resource}`));
  return (essential ? failed : warning)(
    `${who} may not ${inWords(lacking)}${essential ? '' : ', so it misses some causes, hangs or lost nodes'}`,
    options.namespaces
      ? `Apply deploy/rbac.yaml's roles, and bind ${WORKLOADS_ROLE} in each namespace.`
      : 'Apply deploy/rbac.yaml. If the workers are confined, pass their --namespaces here too.',
  );
}

async function neededRights({ namespaces, ownNamespace }: PermissionOptions): Promise<V1ResourceAttributes[]> {
  const objects = await objectsIn<V1ClusterRole & Partial<Pick<V1ClusterRoleBinding, 'roleRef'>>>('deploy/rbac.yaml');
  // The roles that nothing binds are for people.
  const bound = objects.filter(({ metadata }) => objects.some(({ roleRef }) => roleRef?.name === metadata?.name));
  return bound.flatMap(({ metadata, rules = [] }) => {
    const rights = rules.flatMap(({ apiGroups: [group] = [], resources = [], resourceNames: [name] = [], verbs }) =>
      resources.flatMap((path) => {
        const [resource, subresource] = path.split('/');
        return verbs.map((verb) => ({ group, resource, subresource, name, verb }));
      }),
    );
    if (metadata?.namespace) return rights.map((right) => ({ ...right, namespace: ownNamespace }));
    if (metadata?.name !== WORKLOADS_ROLE) return rights;
    return (namespaces ?? [undefined]).flatMap((namespace) => rights.map((right) => ({ ...right, namespace })));
  });
}

async function isAllowed(kube: Kube, account: Account | undefined, right: V1ResourceAttributes): Promise<boolean> {
  const subject = account && {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${account.namespace}`],
  };
  const review = { spec: { ...subject, resourceAttributes: right } };
  return (await kube.create(account ? reviews : selfReviews, {}, review)).status.allowed;
}

function inWords(rights: V1ResourceAttributes[]): string {
  const verbs = new Map<string, (string | undefined)[]>();
  for (const { resource, subresource, namespace, verb } of rights) {
    const object = `${resource}${subresource ? `/${subresource}` : ''}${namespace ? ` in ${namespace}` : ''}`;
    verbs.set(object, [...(verbs.get(object) ?? []), verb]);
  }
  return [...verbs].map(([object, list]) => `${list.join(', ')} ${object}`).join('; ');
}
