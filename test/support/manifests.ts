/** Short ways to write JobSets. */
import { API_VERSION, PREFIX } from '../../model/api/names.js';
import type { JobSetManifest } from '../../model/api/types.js';

export const SANDBOX = 'sandbox.temporal-jobset.dev/';
export const POOL_LABEL = `${SANDBOX}pool`;

/** What `InPlaceRestart` asks of a role. */
export const IN_PLACE_JOB = { pods: 1, backoffLimit: 2 ** 31 - 1, podReplacementPolicy: 'Failed' };

export const prefixed = (prefix: string, values = {}) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [prefix + key, String(value)]));

/**
 * Each key of `roles` names a role, and its value holds fields of the Job's spec and these:
 * - `replicas`, `groupName`, `dependsOn`: as on a role. `dependsOn` may be written `{ loader: 'Ready' }`.
 * - `pods`: both `parallelism` and `completions`.
 * - `simulate`: how its pods behave, such as `{ 'run-for': '1s', 'stop-after': '2s' }`.
 * - `pod`: fields of the pod's spec, and its `labels` and `annotations`.
 * - `metadata`: of the Job template.
 *
 * `spec` holds fields of the JobSet's spec, and `name`, `labels`, `annotations` and `options`, which are our
 * annotations without their prefix. A pod that fails takes its Job with it, unless the role says otherwise.
 */
export function jobSet(roles: Record<string, any>, spec: Record<string, any> = {}): JobSetManifest {
  const { name = 'js', labels, annotations, options, ...rest } = spec;
  const replicatedJobs = Object.entries(roles).map(([roleName, fields]) => role(roleName, fields));
  return JSON.parse(
    JSON.stringify({
      apiVersion: API_VERSION,
      kind: 'JobSet',
      metadata: { name, labels, annotations: unlessEmpty({ ...annotations, ...prefixed(PREFIX, options) }) },
      spec: { replicatedJobs, ...rest },
    }),
  );
}

function role(
  name: string,
  { replicas, groupName, dependsOn, pods, simulate, pod = {} as any, metadata, ...job }: any,
) {
  const { labels, annotations, ...podSpec } = pod;
  const podAnnotations = unlessEmpty({ ...annotations, ...prefixed(SANDBOX, simulate) });
  const template = {
    metadata: labels || podAnnotations ? { labels, annotations: podAnnotations } : undefined,
    spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'busybox' }], ...podSpec },
  };
  return {
    name,
    replicas,
    groupName,
    dependsOn:
      !dependsOn || Array.isArray(dependsOn)
        ? dependsOn
        : Object.entries(dependsOn).map(([other, status]) => ({ name: other, status })),
    template: { metadata, spec: { backoffLimit: 0, parallelism: pods, completions: pods, ...job, template } },
  };
}

const unlessEmpty = (map) => (Object.keys(map).length > 0 ? map : undefined);
