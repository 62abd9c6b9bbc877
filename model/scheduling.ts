/** The five fields of a pod template that may change around a suspension. */
import { digest } from './digest.js';
import { filterFields, isEmpty, isObject } from './json.js';
import type { PodTemplate } from './kubernetes.js';
import type { Role } from './types.js';

const isSet = (value: unknown): boolean => value !== undefined && value !== '' && !isEmpty(value);

export function schedulingDigest(role: Role): string {
  const { metadata, spec } = role.template.spec.template;
  const fields = {
    labels: metadata?.labels,
    annotations: metadata?.annotations,
    nodeSelector: spec?.nodeSelector,
    // A Go client drops the empty strings of a toleration.
    tolerations: Array.isArray(spec?.tolerations)
      ? spec.tolerations.map((toleration) => (isObject(toleration) ? filterFields(toleration, isSet) : toleration))
      : spec?.tolerations,
    schedulingGates: spec?.schedulingGates,
  };
  return digest(filterFields(fields, isSet));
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
