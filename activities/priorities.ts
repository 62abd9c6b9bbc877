import type { CallOptions, Kube } from '../kube/client.js';
import type { PriorityClass } from '../model/api/kubernetes.js';
import { priorityClasses } from '../model/api/resources.js';
import type { Role } from '../model/api/types.js';

const KEPT_MS = 10_000;

/** The priority that the API server will give a role's pods. Exclusive placement needs it in a label. */
export class Priorities {
  private known: PriorityClass[] = [];
  private readAt = -Infinity;

  async of({ kube, call }: { kube: Kube; call: CallOptions }, role: Role): Promise<number> {
    const { priority, priorityClassName } = role.template.spec.template.spec ?? {};
    if (priority !== undefined) return priority;
    const find = (): PriorityClass | undefined =>
      this.known.find(({ metadata, globalDefault }) =>
        priorityClassName ? metadata.name === priorityClassName : globalDefault,
      );
    if (performance.now() - this.readAt > KEPT_MS || (priorityClassName && !find())) {
      this.known = (await kube.list(priorityClasses, {}, call)).items;
      this.readAt = performance.now();
    }
    return find()?.value ?? 0;
  }
}
