/** Filling in what a spec leaves out, so that no other code has to ask whether a field is set. */
import { filterFields, isEmpty, isObject, withoutNulls } from '../json.js';
import type { Metadata, PodSpec } from './kubernetes.js';
import type { FailurePolicy, JobSetSpec, ReplicatedJob, Role, Spec, VolumeClaimPolicy } from './types.js';

/** Takes any JSON without throwing: a spec that is stored has not always been validated. */
export function withDefaults(spec: JobSetSpec, name: string): Spec {
  const given = mapping(withoutNulls(spec));
  const { network, successPolicy, failurePolicy, startupPolicy, coordinator } = given;
  const filled: Spec = {
    replicatedJobs: list(given.replicatedJobs).map((role) => roleWithDefaults(mapping(role))),
    network: {
      enableDNSHostnames: network?.enableDNSHostnames ?? true,
      subdomain: network?.subdomain || name,
      publishNotReadyAddresses: network?.publishNotReadyAddresses ?? true,
    },
    successPolicy: {
      operator: successPolicy?.operator || 'All',
      targetReplicatedJobs: list(successPolicy?.targetReplicatedJobs),
    },
    failurePolicy: failurePolicy && failurePolicyWithDefaults(failurePolicy),
    startupPolicy: { startupPolicyOrder: startupPolicy?.startupPolicyOrder || 'AnyOrder' },
    coordinator: coordinator && {
      replicatedJob: coordinator.replicatedJob,
      jobIndex: coordinator.jobIndex ?? 0,
      podIndex: coordinator.podIndex ?? 0,
    },
    suspend: given.suspend ?? false,
    activeDeadlineSeconds: given.activeDeadlineSeconds,
    managedBy: given.managedBy,
    ttlSecondsAfterFinished: given.ttlSecondsAfterFinished,
    volumeClaimPolicies: list(given.volumeClaimPolicies).map((policy) => claimPolicyWithDefaults(mapping(policy))),
  };
  return filterFields(filled, (value) => value !== undefined);
}

function roleWithDefaults(role: ReplicatedJob): Role {
  const job = mapping(role.template?.spec);
  const { metadata: podMetadata, ...pod } = mapping(job.template);
  return {
    name: role.name,
    groupName: role.groupName || 'default',
    replicas: role.replicas ?? 1,
    dependsOn: list(role.dependsOn),
    template: {
      ...metadataField(role.template?.metadata),
      spec: {
        ...job,
        completionMode: job.completionMode || 'Indexed',
        template: { ...metadataField(podMetadata), ...pod, spec: podWithDefaults(mapping(pod.spec)) },
      },
    },
  };
}

function podWithDefaults(pod: PodSpec): PodSpec {
  const filled = withoutEmpty(pod, ['nodeSelector', 'tolerations', 'schedulingGates']);
  const containers = (['containers', 'initContainers'] as const).flatMap((field) => {
    const list = pod[field];
    return Array.isArray(list)
      ? [[field, list.map((each: Record<string, unknown>) => withoutEmpty(mapping(each), ['resources']))] as const]
      : [];
  });
  return { ...filled, ...Object.fromEntries(containers), restartPolicy: pod.restartPolicy || 'OnFailure' };
}

function failurePolicyWithDefaults({ maxRestarts, restartStrategy, rules }: FailurePolicy): Spec['failurePolicy'] {
  return {
    maxRestarts: maxRestarts ?? 0,
    restartStrategy: !restartStrategy || restartStrategy === 'BlockingRestart' ? 'BlockingRecreate' : restartStrategy,
    rules: list(rules)
      .map(mapping)
      .map((rule, index) => ({
        name: rule.name || `failurePolicyRule${index}`,
        action: rule.action,
        onJobFailureReasons: list(rule.onJobFailureReasons),
        onJobFailureMessagePatterns: list(rule.onJobFailureMessagePatterns),
        targetReplicatedJobs: list(rule.targetReplicatedJobs),
      })),
  };
}

function claimPolicyWithDefaults({ templates, retentionPolicy }: VolumeClaimPolicy): VolumeClaimPolicy {
  return {
    templates: list(templates).map((template) => ({
      metadata: withoutEmpty(mapping(template?.metadata), ['labels', 'annotations']),
      spec: mapping(template?.spec),
    })),
    retentionPolicy: { whenDeleted: retentionPolicy?.whenDeleted || 'Retain' },
  };
}

function metadataField(given: Metadata | undefined): { metadata?: Metadata } {
  const metadata = withoutEmpty(mapping(given), ['labels', 'annotations']);
  return isEmpty(metadata) ? {} : { metadata };
}

/** Only for fields where empty means absent, which is not so everywhere: an empty selector selects everything. */
function withoutEmpty<T extends object>(object: T, fields: (keyof T)[]): T {
  return filterFields(object, (value, key) => !(fields.includes(key as keyof T) && isEmpty(value)));
}

function mapping<T extends object>(value: T | undefined): T {
  return isObject(value) ? value : ({} as T);
}

function list<T>(value: T[] | undefined): T[] {
  return Array.isArray(value) ? value : [];
}
