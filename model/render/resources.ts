/** The requests and limits of a pod's containers, which may change around a suspension. */
import { canonical } from '../api/differences.js';
import type { PodSpec } from '../api/kubernetes.js';
import type { Role } from '../api/types.js';
import { digest } from '../digest.js';
import { filterFields, isEmpty } from '../json.js';

type Container = PodSpec['containers'][number];
type List = 'containers' | 'initContainers';
type Amounts = Pick<NonNullable<Container['resources']>, 'requests' | 'limits'>;

const LISTS: readonly List[] = ['containers', 'initContainers'];

/** A spec that is stored has not always been validated. */
function containersIn(pod: PodSpec | undefined, list: List): readonly Container[] {
  return Array.isArray(pod?.[list]) ? (pod[list] as Container[]) : [];
}

function amountsIn(pod: PodSpec | undefined, list: List, name: string): Amounts | undefined {
  const container = containersIn(pod, list).find((each) => each.name === name);
  return container && { requests: container.resources?.requests, limits: container.resources?.limits };
}

function withAmounts({ resources, ...container }: Container, amounts: Amounts | undefined): Container {
  const merged = filterFields({ ...resources, ...amounts }, (value) => value !== undefined);
  return isEmpty(merged) ? container : { ...container, resources: merged };
}

/** It is stored on Jobs, so the way it is made can never change. */
export function resourcesDigest({ template }: Role): string {
  const pod = template.spec.template.spec;
  return digest(canonical(LISTS.map((list) => containersIn(pod, list).map(({ name }) => amountsIn(pod, list, name)))));
}

/** The lists of `pod`, with the amounts of the containers of those names in `source`. With no source, they have none. */
export function resized(pod: PodSpec | undefined, source?: PodSpec): Partial<Pick<PodSpec, List>> {
  const amounts = (list: List, name: string): Amounts | undefined =>
    source ? amountsIn(source, list, name) : { requests: undefined, limits: undefined };
  const lists = LISTS.filter((list) => containersIn(pod, list).length > 0);
  return Object.fromEntries(
    lists.map((list) => [list, containersIn(pod, list).map((each) => withAmounts(each, amounts(list, each.name)))]),
  );
}

export function withResourcesOf(source: Role | undefined, role: Role): Role {
  const { template } = role.template.spec;
  const spec = template.spec && { ...template.spec, ...resized(template.spec, source?.template.spec.template.spec) };
  return { ...role, template: { ...role.template, spec: { ...role.template.spec, template: { ...template, spec } } } };
}
