/** Names that other programs depend on. None of them may change. */
import { digest } from '../digest.js';

export const API_GROUP = 'jobset.x-k8s.io';
export const API_VERSION = `${API_GROUP}/v1alpha2`;
export const CRD_NAME = `jobsets.${API_GROUP}`;

/** Those of the ValidatingAdmissionPolicies, and of their bindings. */
export const POLICY_NAME = 'temporal-jobset';
export const AGENT_POLICY_NAME = 'temporal-jobset-agent';

/** As in deploy/worker.yaml. */
export const WORKER_SELECTOR = 'app.kubernetes.io/name=temporal-jobset';
export const DEFAULT_OWN_NAMESPACE = 'temporal-jobset';
/** That of the Secret in the workers' namespace, and of the ConfigMap in each closed namespace. */
export const KEY_NAME = 'temporal-jobset-key';

export const PREFIX = 'temporal-jobset.dev/';
export const MANAGER = `${PREFIX}worker`;
export const UPSTREAM_MANAGER = 'jobset.sigs.k8s.io/jobset-controller';
export const FINALIZER = `${PREFIX}job-tracking`;

/** Stands in the description of our CRD's schema, where applying upstream's CRD is sure to overwrite it. */
export const CRD_MARK = `Run by ${MANAGER}`;

/** Annotations that we write on a JobSet. */
export const STATE_ANNOTATION = `${PREFIX}state`;
/** A new value restarts the JobSet, and the write that brings it may change the templates too. */
export const RESTARTED_AT_ANNOTATION = `${PREFIX}restarted-at`;
export const APPLIED_ANNOTATION = `${PREFIX}applied`;
/** A restart or a stop, asked for through the API server. */
export const REQUEST_ANNOTATION = `${PREFIX}request`;
/** Under Kueue: the scheduling that a mend has asked for, until the Workload has it too. */
export const PLACEMENT_ANNOTATION = `${PREFIX}placement`;
/** The series of steps. It has a prefix of its own, since releases that do not know it would take it for an option. */
export const STEPS_ANNOTATION = `steps.${PREFIX}series`;
/** These are no part of a manifest. */
export const BOOKKEEPING = [
  STATE_ANNOTATION,
  APPLIED_ANNOTATION,
  REQUEST_ANNOTATION,
  PLACEMENT_ANNOTATION,
  STEPS_ANNOTATION,
];

/** On a namespace: the task queue that it is open to. */
export const OPEN_LABEL = `${PREFIX}open-to`;
/** On a JobSet: the task queue whose workers run it. */
export const TASK_QUEUE_LABEL = `${PREFIX}task-queue`;

/** Annotations that we write on a Job. */
export const TEMPLATE_ANNOTATION = `${PREFIX}template`;
export const SCHEDULING_ANNOTATION = `${PREFIX}scheduling`;
export const RESOURCES_ANNOTATION = `${PREFIX}resources`;
export const ROUND_ANNOTATION = `${PREFIX}round`;
/** On a claim: the UID of the last JobSet to take it over, or to change its retention. */
export const USED_BY_ANNOTATION = `${PREFIX}used-by`;
/** Upstream's, on a Job and its pods. */
export const EXECUTION_ATTEMPT_ANNOTATION = 'jobset.sigs.k8s.io/execution-attempt';

/** Upstream's protocol for restarts in place: an agent writes the first on its pod, and heeds the second on the JobSet. */
export const IN_PLACE_ATTEMPT_ANNOTATION = 'jobset.sigs.k8s.io/in-place-restart-attempt';
export const IN_PLACE_DISABLED_ANNOTATION = 'jobset.sigs.k8s.io/disable-in-place-restart';
/** Our agent outlives its command, so it tells on its pod how that failed. */
export const EXIT_ANNOTATION = `${PREFIX}exit`;

/** Labels that the Job controller puts on a pod. */
export const JOB_UID_LABEL = 'batch.kubernetes.io/controller-uid';
export const COMPLETION_INDEX = 'batch.kubernetes.io/job-completion-index';

export const LAST_APPLIED_ANNOTATION = 'kubectl.kubernetes.io/last-applied-configuration';
export const KUEUE_LABEL = 'kueue.x-k8s.io/queue-name';
/** Kueue puts it on the pod templates of a JobSet that it admits. */
export const KUEUE_POD_LABEL = 'kueue.x-k8s.io/podset';
/** MultiKueue puts it on the copy that it makes in a worker cluster. */
export const MULTIKUEUE_LABEL = 'kueue.x-k8s.io/multikueue-origin';

/** Upstream's keys, set as both label and annotation on Jobs and their pods. */
export const Label = {
  jobSetName: 'jobset.sigs.k8s.io/jobset-name',
  jobSetUid: 'jobset.sigs.k8s.io/jobset-uid',
  role: 'jobset.sigs.k8s.io/replicatedjob-name',
  roleReplicas: 'jobset.sigs.k8s.io/replicatedjob-replicas',
  jobIndex: 'jobset.sigs.k8s.io/job-index',
  globalReplicas: 'jobset.sigs.k8s.io/global-replicas',
  globalIndex: 'jobset.sigs.k8s.io/job-global-index',
  groupName: 'jobset.sigs.k8s.io/group-name',
  groupReplicas: 'jobset.sigs.k8s.io/group-replicas',
  groupIndex: 'jobset.sigs.k8s.io/job-group-index',
  attempt: 'jobset.sigs.k8s.io/restart-attempt',
  jobAttempt: 'jobset.sigs.k8s.io/job-restart-attempt',
  jobKey: 'jobset.sigs.k8s.io/job-key',
  coordinator: 'jobset.sigs.k8s.io/coordinator',
} as const;

export const DEFAULT_TASK_QUEUE = 'jobset';

export const SearchAttribute = {
  namespace: 'JobSetNamespace',
  name: 'JobSetName',
  state: 'JobSetState',
  restarts: 'JobSetRestarts',
} as const;

export const searchAttributeType = (name: string): 'Int' | 'Keyword' =>
  name === SearchAttribute.restarts ? 'Int' : 'Keyword';

export function jobName(jobSet: string, role: string, index: number): string {
  return `${jobSet}-${role}-${index}`;
}

export function workflowId(taskQueue: string, namespace: string, name: string): string {
  return `${taskQueue}/${namespace}/${name}`;
}

/** The namespace of the JobSet that a workflow, or a hook of that workflow, is for. */
export function namespaceOfWorkflow(taskQueue: string, id: string): string | undefined {
  return id.startsWith(`${taskQueue}/`) ? /^([^/]+)\/./.exec(id.slice(taskQueue.length + 1))?.[1] : undefined;
}

/** A task queue's name as the value of a label, which allows fewer characters. */
export function taskQueueLabel(taskQueue: string): string {
  return /^[a-z\d]([-\w.]{0,61}[a-z\d])?$/i.test(taskQueue) ? taskQueue : digest(taskQueue);
}

export function ttlWorkflowId(taskQueue: string, uid: string): string {
  return `${taskQueue}/ttl-${uid}`;
}

export function watcherWorkflowId(taskQueue: string): string {
  return `${taskQueue}/watcher`;
}

/** The type of a JobSet's workflow. */
export const JOB_SET_WORKFLOW = 'jobSet';

/** That of the workflow which delivers one message. */
export const MESSAGE_WORKFLOW = 'jobSetMessage';

/** The key in a JobSet's memo under which a report finds its figures. */
export const SUMMARY_MEMO = 'summary';

/** The ConfigMap in the workers' namespace that holds the evidence against nodes. */
export const NODES_NAME = 'temporal-jobset-nodes';

/** The type of the `ApplicationFailure` of a JobSet that failed. Its one detail is the final `JobSetReport`. */
export const FAILED = 'JobSetFailed';

/** On a node that some JobSet avoids: the digest of its name. It means nothing to any other pod. */
export const NODE_LABEL = `${PREFIX}node`;
