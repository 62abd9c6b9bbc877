/** What is left of upstream's controller. Its webhooks refuse JobSets and their pods once nothing answers them. */
import type { V1EndpointSlice, V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import { isOurCrd } from '../../activities/ownership.js';
import type { Kube, Resource } from '../../kube/client.js';
import { CRD_NAME } from '../../model/api/names.js';
import { crds } from '../../model/api/resources.js';
import { failed, ok, type Outcome } from './finding.js';

interface Hook {
  /** As kubectl names it. */
  configuration: string;
  service: { namespace: string; name: string };
  /** Whether a request fails when the webhook does not answer. */
  blocks: boolean;
}

const endpointSlices: Resource<V1EndpointSlice> = { apiVersion: 'discovery.k8s.io/v1', plural: 'endpointslices' };

export async function checkUpstream(kube: Kube): Promise<Outcome> {
  const hooks = (await Promise.all([hooksOf(kube, 'mutating'), hooksOf(kube, 'validating')])).flat();
  const answered = await Promise.all(hooks.map(({ service }) => hasReadyPod(kube, service)));

  const dead = new Set(hooks.filter(({ blocks }, i) => blocks && !answered[i]).map((hook) => hook.configuration));
  if (dead.size > 0) {
    return failed(
      'its webhooks are registered but its controller does not answer, so JobSets and their pods are refused',
      `Start its controller again, or run \`kubectl delete ${[...dead].join(' ')}\`.`,
    );
  }
  if (!answered.includes(true)) return ok('no webhook of its controller is in the way');
  const crd = await kube.get(crds, { name: CRD_NAME });
  if (!crd || !isOurCrd(crd))
    return ok('its controller runs beside ours, so workers must not have --default-controller');
  return failed(
    'its controller runs under our CRD, so both controllers run each JobSet without managedBy',
    "Apply upstream's CRD again, or remove its controller and webhooks.",
  );
}

async function hooksOf(kube: Kube, kind: 'mutating' | 'validating'): Promise<Hook[]> {
  const resource: Resource<V1ValidatingWebhookConfiguration> = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    plural: `${kind}webhookconfigurations`,
  };
  return (await kube.list(resource, {})).items.flatMap(({ metadata, webhooks = [] }) =>
    webhooks.flatMap(({ clientConfig: { service }, failurePolicy }) => {
      // Kueue hooks JobSets and pods too, so it is the Service's name that tells upstream's apart.
      if (!service?.name.includes('jobset')) return [];
      const configuration = `${kind}webhookconfiguration/${metadata?.name}`;
      return { configuration, service, blocks: failurePolicy !== 'Ignore' };
    }),
  );
}

async function hasReadyPod(kube: Kube, { namespace, name }: Hook['service']): Promise<boolean> {
  const { items } = await kube.list(endpointSlices, { namespace });
  return items
    .filter(({ metadata }) => metadata?.labels?.['kubernetes.io/service-name'] === name)
    .some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false));
}
