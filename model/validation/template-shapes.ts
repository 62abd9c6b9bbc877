/**
 * The shapes of Kubernetes' own types within a JobSet. They cover what rendering relies on and the slips that YAML
 * invites; the rest is for the API server to judge.
 */
import { parseQuantity } from '../api/quantity.js';
import { annotationKey, dnsLabel, labelKey, labelValue, orEmpty } from './formats.js';
import { quote } from './problems.js';
import { count, flag, list, map, object, oneOf, text, type Shape } from './shape.js';

const words = (names: string): string[] => names.trim().split(/\s+/);
const strings = list(text(), '');
const labels = map(text(labelValue), labelKey);
const opaque = object({}, { open: [] });

const quantity: Shape = (value, path, problems) => {
  if (parseQuantity(value) !== undefined) return value;
  problems.push({ path, message: `must be a quantity such as 2, 500m or 4Gi, not ${quote(value)}` });
  return undefined;
};

const resources = object({ requests: map(quantity), limits: map(quantity) }, { open: ['claims'] });

export const SERVER_FILLED_METADATA: readonly string[] = words(`
  uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds managedFields selfLink`);

export function metadata(fields: Record<string, Shape> = {}, required: string[] = []): Shape {
  const named = { name: text(), generateName: text(), namespace: text(orEmpty(dnsLabel)) };
  const marks = { labels, annotations: map(text(), annotationKey), finalizers: strings };
  const unchecked = Object.fromEntries(
    SERVER_FILLED_METADATA.map((field): [string, Shape] => [field, () => undefined]),
  );
  return object({ ...named, ...marks, ownerReferences: list(opaque, {}), ...unchecked, ...fields }, { required });
}

const volumeMount = object(
  { name: text(), mountPath: text() },
  { required: ['name', 'mountPath'], open: words('mountPropagation readOnly recursiveReadOnly subPath subPathExpr') },
);

const container = object(
  {
    name: text(dnsLabel),
    image: text((image) => (image.trim() ? undefined : 'is required')),
    command: strings,
    args: strings,
    env: list(object({ name: text(), value: text() }, { required: ['name'], open: ['valueFrom'] }), {}),
    ports: list(object({ containerPort: count(65_535) }, { open: words('name protocol hostIP hostPort') }), {}),
    resources,
    volumeMounts: list(volumeMount, {}),
  },
  {
    required: ['name', 'image'],
    open: words(`
      envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy restartPolicy restartPolicyRules
      securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
      workingDir`),
  },
);

const affinityTerms = object(
  { requiredDuringSchedulingIgnoredDuringExecution: list(opaque, {}) },
  { open: ['preferredDuringSchedulingIgnoredDuringExecution'] },
);

const pod = object(
  {
    containers: list(container, {}, { min: 1 }),
    initContainers: list(container, {}),
    restartPolicy: (value, ...place) => oneOf(['OnFailure', 'Never'])(value === '' ? 'OnFailure' : value, ...place),
    nodeSelector: labels,
    tolerations: list(object({ key: text(), value: text() }, { open: words('operator effect tolerationSeconds') }), {}),
    schedulingGates: list(object({ name: text() }, { required: ['name'], open: [] }), {}),
    affinity: object({ podAffinity: affinityTerms, podAntiAffinity: affinityTerms }, { open: ['nodeAffinity'] }),
    volumes: list(object({ name: text(dnsLabel) }, { required: ['name'], open: [] }), {}),
    priorityClassName: text(),
    terminationGracePeriodSeconds: count(Number.MAX_SAFE_INTEGER),
  },
  {
    required: ['containers'],
    open: words(`
      activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
      hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets nodeName os overhead
      preemptionPolicy priority readinessGates resourceClaims resources runtimeClassName schedulerName schedulingGroup
      securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
      topologySpreadConstraints`),
  },
);

const job = object(
  {
    template: object({ metadata: metadata(), spec: pod }, { required: ['spec'] }),
    parallelism: count(),
    completions: count(),
    completionMode: oneOf(['Indexed', 'NonIndexed']),
    backoffLimit: count(),
    activeDeadlineSeconds: count(Number.MAX_SAFE_INTEGER),
    ttlSecondsAfterFinished: count(),
    suspend: flag,
    podFailurePolicy: opaque,
  },
  {
    required: ['template'],
    open: words(`
      backoffLimitPerIndex managedBy manualSelector maxFailedIndexes podReplacementPolicy selector successPolicy`),
  },
);

export const jobTemplate = object({ metadata: metadata(), spec: job }, { required: ['spec'] });

export const claimTemplate = object(
  {
    apiVersion: text(),
    kind: text(),
    metadata: metadata({ name: text(dnsLabel) }, ['name']),
    spec: object(
      { accessModes: strings, resources, storageClassName: text() },
      { open: words('dataSource dataSourceRef selector volumeAttributesClassName volumeMode volumeName') },
    ),
    status: opaque,
  },
  { required: ['metadata'] },
);
