/** Where pods go: under exclusive placement one Job to a rack or any other domain of a label, and off bad nodes. */
import type { PodSpec } from '../api/kubernetes.js';
import { Label, NODE_LABEL } from '../api/names.js';
import { digest } from '../digest.js';

export const EXCLUSIVE_TOPOLOGY = 'alpha.jobset.sigs.k8s.io/exclusive-topology';
const NODE_SELECTOR = 'alpha.jobset.sigs.k8s.io/node-selector';
const NAMESPACED_JOB = 'alpha.jobset.sigs.k8s.io/namespaced-job';
const NO_SCHEDULE = 'alpha.jobset.sigs.k8s.io/no-schedule';
export const PRIORITY = 'jobset.sigs.k8s.io/priority';

type Strings = Record<string, string>;

/** What a role's Jobs and pods take from the annotations of the JobSet and, winning, of the Job template. */
export function placementAnnotations(jobSet: Strings = {}, jobTemplate: Strings = {}): Strings {
  const levels = [jobSet, jobTemplate].filter((level) => EXCLUSIVE_TOPOLOGY in level);
  const entries = levels.flatMap((level) => Object.entries(level));
  return Object.fromEntries(entries.filter(([key]) => key === EXCLUSIVE_TOPOLOGY || key === NODE_SELECTOR));
}

/** Whether a Job goes to nodes that were labelled for it beforehand. */
export function placedByNodeSelector(jobAnnotations: Strings): boolean {
  return EXCLUSIVE_TOPOLOGY in jobAnnotations && NODE_SELECTOR in jobAnnotations;
}

export function namespacedJob(namespace: string, name: string): string {
  return `${namespace}_${name}`;
}

interface PlacedJob {
  namespace: string;
  name: string;
  key: string;
  priority: number;
  annotations: Strings;
}

/** The pod's spec with the Job's placement, and the labels that go with it. */
export function place(pod: PodSpec, job: PlacedJob): { spec: PodSpec; labels: Strings } {
  if (placedByNodeSelector(job.annotations)) {
    const nodeSelector = { ...pod.nodeSelector, [NAMESPACED_JOB]: namespacedJob(job.namespace, job.name) };
    const tolerations = [...(pod.tolerations ?? []), { key: NO_SCHEDULE, operator: 'Exists', effect: 'NoSchedule' }];
    return { spec: { ...pod, nodeSelector, tolerations }, labels: {} };
  }
  // A label's value cannot begin with a dash.
  const priority = String(job.priority).replace('-', 'n');
  const topologyKey = job.annotations[EXCLUSIVE_TOPOLOGY];
  const spec = topologyKey === undefined ? pod : withAffinity(pod, topologyKey, job.key, priority);
  return { spec, labels: { [PRIORITY]: priority } };
}

function withAffinity(pod: PodSpec, topologyKey: string, jobKey: string, priority: string): PodSpec {
  type Terms = NonNullable<PodSpec['affinity']>['podAffinity'];
  const requiring = (terms: Terms, matchExpressions: { key: string; operator: string; values?: string[] }[]) => ({
    ...terms,
    requiredDuringSchedulingIgnoredDuringExecution: [
      ...(terms?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
      // The empty selector stands for every namespace.
      { labelSelector: { matchExpressions }, namespaceSelector: {}, topologyKey },
    ],
  });
  const podAffinity = requiring(pod.affinity?.podAffinity, [{ key: Label.jobKey, operator: 'In', values: [jobKey] }]);
  // Only equals are kept out, so that a Job of higher priority can enter the domain and preempt.
  // The pods of the first release spell -5 as minus-5.
  const podAntiAffinity = requiring(pod.affinity?.podAntiAffinity, [
    { key: Label.jobKey, operator: 'Exists' },
    { key: Label.jobKey, operator: 'NotIn', values: [jobKey] },
    { key: PRIORITY, operator: 'In', values: [...new Set([priority, priority.replace('n', 'minus-')])] },
  ]);
  return { ...pod, affinity: { ...pod.affinity, podAffinity, podAntiAffinity } };
}

/** Nodes to keep off. `labelled` have `NODE_LABEL`: Karpenter adds no node for a pod that selects by name or hostname. */
export type Avoided = Readonly<{ labelled: readonly string[]; named: readonly string[] }>;

/** A node must meet all of any one term, so each of the user's gets the requirements. An empty one matches no node. */
export function keepingOff(pod: PodSpec, { labelled, named }: Avoided): PodSpec {
  if (labelled.length + named.length === 0 || pod.nodeName) return pod;
  const byLabel = labelled.length > 0 ? [{ key: NODE_LABEL, operator: 'NotIn', values: labelled.map(digest) }] : [];
  // A requirement on a field takes one value.
  const byName = named.map((node) => ({ key: 'metadata.name', operator: 'NotIn', values: [node] }));
  const { nodeAffinity } = pod.affinity ?? {};
  const given = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const narrowed = ({ matchExpressions, matchFields }: NonNullable<typeof given>[number]) => ({
    matchExpressions: byLabel.length > 0 ? [...(matchExpressions ?? []), ...byLabel] : matchExpressions,
    matchFields: byName.length > 0 ? [...(matchFields ?? []), ...byName] : matchFields,
  });
  const nodeSelectorTerms = given?.map((term) =>
    term.matchExpressions?.length || term.matchFields?.length ? narrowed(term) : term,
  ) ?? [narrowed({})];
  const required = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
  return { ...pod, affinity: { ...pod.affinity, nodeAffinity: { ...nodeAffinity, ...required } } };
}
