/**
 * Gives a test's namespace the queue `team`, whose one flavor is the pool `a`. If the sandbox has a real Kueue, that
 * serves it. Otherwise a stand-in does, which follows the rules that Kueue 0.19 was seen to follow.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { KUEUE_LABEL, KUEUE_POD_LABEL } from '../../model/api/names.js';
import { crds, jobSets, pods } from '../../model/api/resources.js';
import { newAccount, rbac, writeKubeconfig } from './accounts.js';
import { jobSet, POOL_LABEL } from './manifests.js';
import { holds } from './objects.js';
import type { Scene } from './scene.js';

const apiVersion = 'kueue.x-k8s.io/v1beta2';
const workloads = { apiVersion, plural: 'workloads' };
const JOB_UID = 'kueue.x-k8s.io/job-uid';
const GATE = 'kueue.x-k8s.io/topology';
export const TOPOLOGY = 'kueue.x-k8s.io/podset-required-topology';

export const queued = (roles, spec: any = {}) =>
  jobSet(roles, { suspend: true, ...spec, labels: { [KUEUE_LABEL]: 'team', ...spec.labels } });

export const workloadOf = async ({ kube, namespace }: Scene, uid: string) =>
  (await kube.list<any>(workloads, { namespace }, { query: { labelSelector: `${JOB_UID}=${uid}` } })).items[0];

export async function serveWorkloads({ kube, namespace, until }: Scene) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1beta2', served: true, storage: true, schema }];
  const spec = {
    group: 'kueue.x-k8s.io',
    scope: 'Namespaced',
    names: { plural: 'workloads', kind: 'Workload' },
    versions,
  };
  await unless([409], kube.create<any>(crds, {}, { metadata: { name: 'workloads.kueue.x-k8s.io' }, spec }));
  await until('Workloads are served', () => unless([404], kube.list(workloads, { namespace })));
}

export const underKueue =
  (body: (scene: Scene) => Promise<unknown>, { topology = false } = {}) =>
  async (scene: Scene) => {
    if (await scene.kube.get(crds, { name: 'clusterqueues.kueue.x-k8s.io' })) {
      await makeQueue(scene, topology);
      return body(scene);
    }
    await serveWorkloads(scene);
    const kueue = await asKueue(scene);
    let over = false;
    const serve = async () => {
      for (; !over; await sleep(100)) {
        for (const each of scene.stream.existing('JobSet'))
          await unless([404, 409], reconcile(kueue, scene, each.metadata));
      }
    };
    return Promise.all([serve(), body(scene).finally(() => (over = true))]).finally(() => kueue.close());
  };

async function makeQueue({ kubectl, namespace: name }: Scene, topology: boolean) {
  const flavors = [{ name, resources: [{ name: 'cpu', nominalQuota: 100 }] }];
  const specs = {
    Topology: { levels: [{ nodeLabel: 'topology.kubernetes.io/zone' }, { nodeLabel: 'kubernetes.io/hostname' }] },
    ResourceFlavor: { nodeLabels: { [POOL_LABEL]: 'a' }, topologyName: topology ? name : undefined },
    ClusterQueue: { namespaceSelector: {}, resourceGroups: [{ coveredResources: ['cpu'], flavors }] },
    LocalQueue: { clusterQueue: name },
  };
  for (const [kind, spec] of Object.entries(specs)) {
    await kubectl(['create', '-f', '-'], {
      input: { apiVersion, kind, metadata: { name: kind === 'LocalQueue' ? 'team' : name }, spec },
    });
  }
}

/** Under the name that its chart gives it in a release called otherwise than `kueue`. */
async function asKueue({ kube, namespace, site }: Scene) {
  const name = `${namespace}-kueue-controller-manager`;
  const token = await newAccount(kube, 'default', name);
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' };
  const subjects = [{ kind: 'ServiceAccount', namespace: 'default', name }];
  await kube.create(rbac('rolebindings'), { namespace }, { metadata: { name }, roleRef, subjects });
  return new Kube({ kubeconfig: writeKubeconfig(site.folder, { user: { token } }) });
}

async function reconcile(kueue: Kube, scene: Scene, address) {
  const live: any = await unless([403], kueue.get(jobSets, address));
  if (!live || live.status?.terminalState || live.metadata.deletionTimestamp) return;
  const { namespace, name, uid } = live.metadata;
  const templates = live.spec.replicatedJobs.map(({ template }) => template.spec.template);
  const podSets = live.spec.replicatedJobs.map(({ name }, i) => ({ name, template: structuredClone(templates[i]) }));
  const isActive = live.status?.replicatedJobsStatus?.some(({ active }) => active > 0);
  const workload = await workloadOf(scene, uid);
  const write = (suspend: boolean) => kueue.replace(jobSets, address, { ...live, spec: { ...live.spec, suspend } });
  const change = (fields: object) => kueue.replace(workloads, workload.metadata, { ...workload, ...fields });

  if (!workload) {
    if (!live.spec.suspend) return write(true);
    const draft = {
      apiVersion,
      kind: 'Workload',
      metadata: { name: `${name}-${uid}`, labels: { [JOB_UID]: uid } },
      spec: { podSets },
    };
    return isActive || kueue.create(workloads, { namespace }, draft);
  }
  const known = workload.spec.podSets.map(({ template }) => template);
  // Of a template it compares the containers, and nothing of the placement.
  const fits = templates.every(({ spec }, i) => isDeepStrictEqual(spec.containers, known[i].spec.containers));
  const hasQuota = holds(workload, 'QuotaReserved');
  const isWanted = workload.spec.active !== false;

  if (!live.spec.suspend && (!fits || !isWanted || !hasQuota)) {
    // It puts back the placement that the Workload was made with, whatever has been written since.
    for (const [i, template] of templates.entries()) {
      const { nodeSelector, tolerations, schedulingGates } = known[i].spec;
      Object.assign(template, {
        metadata: known[i].metadata,
        spec: { ...template.spec, nodeSelector, tolerations, schedulingGates },
      });
    }
    return write(true);
  }
  if (!fits)
    return hasQuota ? kueue.delete(workloads, workload.metadata) : change({ spec: { ...workload.spec, podSets } });
  if (!isWanted) return hasQuota && !isActive && change({ status: {} });
  if (!hasQuota) return change({ status: { conditions: [{ type: 'QuotaReserved', status: 'True' }] } });
  if (!live.spec.suspend) return pinPods(kueue, scene);
  for (const [i, template] of templates.entries()) {
    template.metadata = {
      ...template.metadata,
      labels: { ...template.metadata?.labels, [KUEUE_POD_LABEL]: podSets[i].name },
    };
    template.spec.nodeSelector = { ...template.spec.nodeSelector, [POOL_LABEL]: 'a' };
    if (template.metadata.annotations?.[TOPOLOGY]) template.spec.schedulingGates = [{ name: GATE }];
  }
  return write(false);
}

/** The host is picked once, at admission, and whatever the pod's affinity says. */
async function pinPods(kueue: Kube, { stream }: Scene) {
  for (const { metadata } of stream.existing('Pod').filter(({ spec }) => spec.schedulingGates)) {
    const spec = { schedulingGates: null, nodeSelector: { 'kubernetes.io/hostname': 'node-0' } };
    await kueue.patch(pods, metadata, 'merge', { spec });
  }
}
