/** The JobSet API, `jobset.x-k8s.io/v1alpha2`. */
import type { Immutable } from '../json.js';
import type { ClaimSpec, JobSpec, Metadata, StoredMetadata, V1JobTemplateSpec, V1ObjectMeta } from './kubernetes.js';

export const FAILURE_ACTIONS = [
  'FailJobSet',
  'RestartJobSet',
  'RestartJobSetAndIgnoreMaxRestarts',
  'RestartJob',
  'RestartJobAndIgnoreMaxRestarts',
] as const;
export type FailureAction = (typeof FAILURE_ACTIONS)[number];

export interface FailureRule {
  name?: string;
  action: FailureAction;
  onJobFailureReasons?: string[];
  onJobFailureMessagePatterns?: string[];
  targetReplicatedJobs?: string[];
}

export interface FailurePolicy {
  maxRestarts?: number;
  restartStrategy?: 'Recreate' | 'BlockingRecreate' | 'BlockingRestart' | 'InPlaceRestart';
  rules?: FailureRule[];
}

export interface ReplicatedJob {
  name: string;
  groupName?: string;
  replicas?: number;
  dependsOn?: { name: string; status: 'Ready' | 'Complete' }[];
  template: { metadata?: Metadata; spec: JobSpec };
}

export interface VolumeClaimPolicy {
  templates?: { apiVersion?: string; kind?: string; metadata: Metadata & { name: string }; spec?: ClaimSpec }[];
  retentionPolicy?: { whenDeleted?: 'Delete' | 'Retain' };
}

export interface JobSetSpec {
  replicatedJobs?: ReplicatedJob[];
  network?: { enableDNSHostnames?: boolean; subdomain?: string; publishNotReadyAddresses?: boolean };
  successPolicy?: { operator?: 'All' | 'Any'; targetReplicatedJobs?: string[] };
  failurePolicy?: FailurePolicy;
  startupPolicy?: { startupPolicyOrder?: 'AnyOrder' | 'InOrder' };
  coordinator?: { replicatedJob: string; jobIndex?: number; podIndex?: number };
  suspend?: boolean;
  activeDeadlineSeconds?: number;
  managedBy?: string;
  ttlSecondsAfterFinished?: number;
  volumeClaimPolicies?: VolumeClaimPolicy[];
}

/** A JobSet as people write it. */
export interface JobSetManifest {
  apiVersion: 'jobset.x-k8s.io/v1alpha2';
  kind: 'JobSet';
  metadata: Metadata;
  spec: JobSetSpec;
}

/** What may be submitted: a manifest, whose parts may also have the types of `@kubernetes/client-node`. */
export interface JobSetInput extends Pick<JobSetManifest, 'apiVersion' | 'kind'> {
  metadata: Metadata | V1ObjectMeta;
  spec: Omit<JobSetSpec, 'replicatedJobs'> & {
    replicatedJobs?: (Omit<ReplicatedJob, 'template'> & { template: ReplicatedJob['template'] | V1JobTemplateSpec })[];
  };
}

/** A JobSet as the API server stores it. */
export interface JobSet extends JobSetManifest {
  metadata: StoredMetadata;
  status?: Partial<JobSetStatus>;
}

export interface Condition {
  type: string;
  status: 'True' | 'False';
  reason: string;
  message: string;
  lastTransitionTime: string;
}

export interface RoleStatus {
  name: string;
  ready: number;
  active: number;
  suspended: number;
  succeeded: number;
  failed: number;
  jobRestarts?: number[];
  jobRestartsCountTowardsMax?: number[];
}

export interface JobSetStatus {
  restarts: number;
  restartsCountTowardsMax: number;
  /** 0 when it first runs, and one more with each restart of the whole and each resume. */
  executionAttempts?: number;
  /** When that execution began. Absent while it is suspended or held. */
  startTime?: string;
  /** Under `InPlaceRestart`: the attempt that the pods may run, and the latest that they must leave. */
  currentInPlaceRestartAttempt?: number;
  previousInPlaceRestartAttempt?: number;
  terminalState?: 'Completed' | 'Failed';
  conditions: Condition[];
  replicatedJobsStatus: RoleStatus[];
}

/** An entry of `replicatedJobs` with its defaults filled in. */
export type Role = Immutable<Required<ReplicatedJob>>;

export type Rule = Immutable<Required<FailureRule>>;

/** A spec with its defaults filled in. */
export type Spec = Immutable<{
  replicatedJobs: Role[];
  network: { enableDNSHostnames: boolean; subdomain: string; publishNotReadyAddresses: boolean };
  successPolicy: { operator: 'All' | 'Any'; targetReplicatedJobs: string[] };
  failurePolicy?: {
    maxRestarts: number;
    restartStrategy: 'Recreate' | 'BlockingRecreate' | 'InPlaceRestart';
    rules: Rule[];
  };
  startupPolicy: { startupPolicyOrder: 'AnyOrder' | 'InOrder' };
  coordinator?: { replicatedJob: string; jobIndex: number; podIndex: number };
  suspend: boolean;
  activeDeadlineSeconds?: number;
  managedBy?: string;
  ttlSecondsAfterFinished?: number;
  volumeClaimPolicies: VolumeClaimPolicy[];
}>;

/** A workflow that the workers allow as a recovery hook. */
export type HookTarget = Immutable<{ name: string; taskQueue: string; workflowType: string }>;

/** One reason to refuse a manifest or an edit. */
export interface Problem {
  /** Such as `spec.replicatedJobs[1].dependsOn[0].name` or `metadata.annotations["a/b"]`; empty for the whole. */
  path: string;
  message: string;
}

export interface JobSetName {
  namespace: string;
  name: string;
}

export interface JobSetRef extends JobSetName {
  uid: string;
}
