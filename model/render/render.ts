/** The Jobs, the Service and the claims that a JobSet stands for. */
import { sha1 } from '@noble/hashes/legacy';
import { bytesToHex } from '@noble/hashes/utils';
import type { ClaimSpec, Draft, JobSpec, Metadata, PodSpec, ServiceSpec } from '../api/kubernetes.js';
import {
  API_VERSION,
  EXECUTION_ATTEMPT_ANNOTATION,
  FINALIZER,
  jobName,
  Label,
  RESOURCES_ANNOTATION,
  ROUND_ANNOTATION,
  SCHEDULING_ANNOTATION,
  TEMPLATE_ANNOTATION,
} from '../api/names.js';
import type { Target } from '../api/requests.js';
import type { Role, Spec } from '../api/types.js';
import { claimName, mountedNames } from './claims.js';
import { type Avoided, keepingOff, place, placementAnnotations } from './placement.js';
import { servicePorts } from './ports.js';
import { resourcesDigest } from './resources.js';
import { schedulingDigest, schedulingKeys } from './scheduling.js';
import type { Options } from '../api/options.js';
import { jobSpecOf } from '../api/unattended.js';

/** Without a `uid`, as before the JobSet exists, nothing is tied to it. */
export type Owner = Target & Pick<Metadata, 'annotations'>;

interface JobToRender {
  role: string;
  index: number;
  attempt: number;
  jobAttempt: number;
  round: number;
  priority: number;
  avoid?: Avoided;
  executionAttempt?: number;
}

type RenderJob = (job: JobToRender) => Draft<JobSpec>;

/** The Jobs share parts with `spec` and with each other, so they are not to be changed in place. */
export function jobRenderer(owner: Owner, spec: Spec, options: Options = {}): RenderJob {
  const renderers = new Map(spec.replicatedJobs.map((role) => [role.name, roleRenderer(owner, spec, options, role)]));
  return (job) => {
    const render = renderers.get(job.role);
    if (!render) throw new Error(`JobSet ${owner.name} has no role called ${job.role}`);
    return render(job);
  };
}

/** Where a role's Jobs stand among those of `roles`. */
function positionAmong(roles: readonly Role[], role: Role): { first: number; total: number } {
  const jobsIn = (some: readonly Role[]): number => some.reduce((sum, { replicas }) => sum + replicas, 0);
  return { first: jobsIn(roles.slice(0, roles.indexOf(role))), total: jobsIn(roles) };
}

function roleRenderer(owner: Owner, spec: Spec, options: Options, role: Role): RenderJob {
  const peers = spec.replicatedJobs.filter(({ groupName }) => groupName === role.groupName);
  const [global, group] = [positionAmong(spec.replicatedJobs, role), positionAmong(peers, role)];
  const { namespace, uid } = owner;
  const { metadata } = role.template;
  const jobSpec = jobSpecOf({ spec, options }, role);
  const pod = jobSpec.template;
  const podSpec = connectedPod(owner, spec, pod.spec as PodSpec);
  const placement = placementAnnotations(owner.annotations, metadata?.annotations);
  const coordinator = coordinatorAddress(owner.name, spec);
  const template = schedulingDigest(role);
  const resources = resourcesDigest(role);
  const keys = JSON.stringify(schedulingKeys(pod));

  return ({ index, attempt, jobAttempt, round, priority, avoid, executionAttempt = attempt }) => {
    const name = jobName(owner.name, role.name, index);
    const key = bytesToHex(sha1(`${namespace}/${name}`));
    const identity = {
      [Label.jobSetName]: owner.name,
      ...(uid && { [Label.jobSetUid]: uid }),
      [Label.role]: role.name,
      [Label.roleReplicas]: String(role.replicas),
      [Label.jobIndex]: String(index),
      [Label.globalReplicas]: String(global.total),
      [Label.globalIndex]: String(global.first + index),
      [Label.groupName]: role.groupName,
      [Label.groupReplicas]: String(group.total),
      [Label.groupIndex]: String(group.first + index),
      [Label.attempt]: String(attempt),
      [Label.jobAttempt]: String(jobAttempt),
      [Label.jobKey]: key,
      ...(coordinator && { [Label.coordinator]: coordinator }),
    };
    const common = { ...identity, ...placement, [EXECUTION_ATTEMPT_ANNOTATION]: String(executionAttempt) };
    const annotations: Record<string, string> = { ...metadata?.annotations, ...common };
    if (uid) annotations[TEMPLATE_ANNOTATION] = template;
    if (uid) annotations[RESOURCES_ANNOTATION] = resources;
    if (uid && keys !== '{}') annotations[SCHEDULING_ANNOTATION] = keys;
    if (uid && round > 0) annotations[ROUND_ANNOTATION] = String(round);
    const placed = place(avoid ? keepingOff(podSpec, avoid) : podSpec, { namespace, name, key, priority, annotations });
    return {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: {
        name,
        namespace,
        labels: { ...metadata?.labels, ...identity },
        annotations,
        ...ownedBy(owner),
        ...(uid && { finalizers: [FINALIZER] }),
      },
      spec: {
        ...jobSpec,
        suspend: spec.suspend,
        template: {
          ...pod,
          metadata: {
            ...pod.metadata,
            labels: { ...pod.metadata?.labels, ...identity, ...placed.labels },
            annotations: { ...pod.metadata?.annotations, ...common },
          },
          spec: placed.spec,
        },
      },
    };
  };
}

/** A role's pod, joined to the JobSet's Service and claims. */
function connectedPod(owner: Owner, { network, volumeClaimPolicies }: Spec, pod: PodSpec): PodSpec {
  const mounted = mountedNames(pod);
  const volumes = volumeClaimPolicies
    .flatMap(({ templates = [] }) => templates.map(({ metadata }) => metadata.name))
    .filter((name) => mounted.has(name))
    .map((name) => ({ name, persistentVolumeClaim: { claimName: claimName(name, owner.name) } }));
  return {
    ...pod,
    ...(network.enableDNSHostnames && { subdomain: network.subdomain }),
    ...(volumes.length > 0 && { volumes: [...(pod.volumes ?? []), ...volumes] }),
  };
}

export function coordinatorAddress(jobSet: string, { coordinator, network }: Spec): string | undefined {
  if (!coordinator) return undefined;
  const { replicatedJob, jobIndex, podIndex } = coordinator;
  return `${jobName(jobSet, replicatedJob, jobIndex)}-${podIndex}.${network.subdomain}`;
}

export function renderService(owner: Owner, { network, replicatedJobs }: Spec): Draft<ServiceSpec> | undefined {
  if (!network.enableDNSHostnames) return undefined;
  const labels = { [Label.jobSetName]: owner.name };
  const ports = servicePorts(replicatedJobs);
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: network.subdomain, namespace: owner.namespace, labels, ...ownedBy(owner) },
    spec: {
      clusterIP: 'None',
      selector: labels,
      publishNotReadyAddresses: network.publishNotReadyAddresses,
      ...(ports.length > 0 && { ports }),
    },
  };
}

export function renderClaims(owner: Owner, spec: Spec): Draft<ClaimSpec>[] {
  return spec.volumeClaimPolicies.flatMap(({ templates = [], retentionPolicy }) =>
    templates.map(({ metadata: { name, labels, annotations }, spec: claim = {} }) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: {
        name: claimName(name, owner.name),
        namespace: owner.namespace,
        labels: { ...labels, [Label.jobSetName]: owner.name, ...(owner.uid && { [Label.jobSetUid]: owner.uid }) },
        ...(annotations && { annotations }),
        ...(retentionPolicy?.whenDeleted !== 'Retain' && ownedBy(owner)),
      },
      spec: claim,
    })),
  );
}

function ownedBy({ name, uid }: Owner): Pick<Metadata, 'ownerReferences'> {
  if (!uid) return {};
  return {
    ownerReferences: [
      { apiVersion: API_VERSION, kind: 'JobSet', name, uid, controller: true, blockOwnerDeletion: true },
    ],
  };
}
