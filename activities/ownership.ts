/** Which JobSets are ours to run. That depends on whose CRD is installed, which can change under a running worker. */
import type { Kube } from '../kube/client.js';
import { follow } from '../kube/watch.js';
import type { Crd } from '../model/api/kubernetes.js';
import { CRD_MARK, CRD_NAME, MANAGER, UPSTREAM_MANAGER } from '../model/api/names.js';
import { crds } from '../model/api/resources.js';
import { SetupError } from '../model/setup-error.js';

export function isOurCrd(crd: Crd): boolean {
  return crd.spec?.versions.some(({ schema }) => schema?.openAPIV3Schema?.description?.includes(CRD_MARK)) ?? false;
}

/** Dispatches `change` when the CRD becomes, or stops being, ours. */
export class Ownership extends EventTarget {
  constructor(
    private readonly defaultController: boolean,
    public crdIsOurs: boolean,
  ) {
    super();
  }

  static async follow(kube: Kube, settings: { defaultController: boolean }, signal: AbortSignal): Promise<Ownership> {
    const crd = await kube.get(crds, { name: CRD_NAME }, { signal });
    if (!crd) throw new SetupError(`the cluster has no CRD ${CRD_NAME}; run \`jobset install\``);
    const ownership = new Ownership(settings.defaultController, isOurCrd(crd));
    const see = (latest: Crd): void => ownership.see(latest);
    const query = { fieldSelector: `metadata.name=${CRD_NAME}` };
    void follow(kube, crds, {}, { listed: (all) => all.forEach(see), changed: see }, { signal, query });
    return ownership;
  }

  isOurs(managedBy: string | undefined): boolean {
    if (managedBy === MANAGER) return true;
    return (!managedBy || managedBy === UPSTREAM_MANAGER) && (this.defaultController || this.crdIsOurs);
  }

  private see(crd: Crd): void {
    if (isOurCrd(crd) === this.crdIsOurs) return;
    this.crdIsOurs = !this.crdIsOurs;
    this.dispatchEvent(new Event('change'));
  }
}
