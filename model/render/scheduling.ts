/** The five fields of a pod template that may change around a suspension. */
import type { Metadata, PodSpec, PodTemplate } from '../api/kubernetes.js';
import type { Role } from '../api/types.js';
import { digest, same } from '../digest.js';
import { filterFields, isEmpty, isObject } from '../json.js';

export type Scheduling = Required<
  Pick<Metadata, 'labels' | 'annotations'> & Pick<PodSpec, 'nodeSelector' | 'tolerations' | 'schedulingGates'>
>;

export type SchedulingKeys = Partial<Record<keyof Scheduling, string[]>>;

const isSet = (value: unknown): boolean => value !== undefined && value !== '' && !isEmpty(value);

export function schedulingDigest(role: Role): string {
  return digest(filterFields(comparable(schedulingOf(role.template.spec.template)), isSet));
}

function comparable({ tolerations, ...others }: Scheduling): object {
  return { ...others, tolerations: Array.isArray(tolerations) ? tolerations.map(withoutBlanks) : tolerations };
}

/** A Go client drops the empty strings of a toleration. */
function withoutBlanks(item: unknown): unknown {
  return isObject(item) ? filterFields(item, isSet) : item;
}

export function schedulingOf({ metadata = {}, spec }: PodTemplate): Scheduling {
  const { nodeSelector = {}, tolerations = [], schedulingGates = [] } = spec ?? {};
  const { labels = {}, annotations = {} } = metadata;
  return { labels, annotations, nodeSelector, tolerations, schedulingGates };
}

const itemKey = (item: unknown): string => digest(withoutBlanks(item));

/** The keys of each map that has any, and digests of the items of each list. */
export function schedulingKeys(template: PodTemplate): SchedulingKeys {
  const keys = Object.entries(schedulingOf(template)).map(
    ([field, value]: [string, object]) =>
      [field, Array.isArray(value) ? value.map(itemKey) : Object.keys(value)] as const,
  );
  return filterFields(Object.fromEntries(keys), isSet);
}

/** `present`, with what `ours` names taken out and `wanted` put in. What others added, as a webhook does, stays. */
export function rescheduled(present: Scheduling, ours: SchedulingKeys, wanted: Scheduling): Scheduling {
  const map = (field: 'labels' | 'annotations' | 'nodeSelector'): Record<string, string> => ({
    ...filterFields(present[field], (_, key) => !ours[field]?.includes(key)),
    ...wanted[field],
  });
  const list = <T>(items: readonly T[], keys: string[] = [], wantedItems: readonly T[]): T[] => {
    const replaced = [...keys, ...wantedItems.map(itemKey)];
    return [...wantedItems, ...items.filter((item) => !replaced.includes(itemKey(item)))];
  };
  return {
    labels: map('labels'),
    annotations: map('annotations'),
    nodeSelector: map('nodeSelector'),
    tolerations: list(present.tolerations, ours.tolerations, wanted.tolerations),
    schedulingGates: list(present.schedulingGates, ours.schedulingGates, wanted.schedulingGates),
  };
}

export function sameScheduling(a: Scheduling, b: Scheduling): boolean {
  return same(comparable(a), comparable(b));
}

/** `role` with the five fields as `source` has them. */
export function withSchedulingOf(source: Role, role: Role): Role {
  const { labels, annotations } = source.template.spec.template.metadata ?? {};
  const { nodeSelector, tolerations, schedulingGates } = source.template.spec.template.spec ?? {};
  const pod = role.template.spec.template;
  const present = <T extends object>(object: T): T => filterFields(object, (value) => value !== undefined);
  const metadata = present({ ...pod.metadata, labels, annotations });
  const template: PodTemplate = present({
    ...pod,
    metadata: isEmpty(metadata) ? undefined : metadata,
    spec: pod.spec && present({ ...pod.spec, nodeSelector, tolerations, schedulingGates }),
  });
  return { ...role, template: { ...role.template, spec: { ...role.template.spec, template } } };
}
