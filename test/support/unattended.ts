/** What the tests of `unattended` share. */
import type { Kube } from '../../kube/client.js';
import { nodes } from '../../model/api/resources.js';
import { jobSet } from './manifests.js';
import type { Run } from './run.js';

/** A role as upstream's examples leave it: its Job bears six failures, and its containers restart. */
export const ORDINARY = { backoffLimit: undefined, pod: { restartPolicy: undefined } };

export const stepping = (log = 'step {n} loss 0.5', every = '100ms') => ({
  ...ORDINARY,
  simulate: { log, 'log-every': every },
});

export const unattended = (roles: object, { options = {}, ...spec }: any = {}) =>
  jobSet(roles, { ...spec, options: { unattended: true, 'restart-backoff': 'off', ...options } });

export const untilStep = (run: Run, step: number) =>
  run.until(async () => {
    const report = await run.status();
    return (report.progress?.step ?? 0) >= step && report;
  }, `step ${step} is reported`);

export function setCondition(kube: Kube, name: string, type: string, status: string) {
  return kube.patch(nodes, { name, subresource: 'status' }, 'strategic', {
    status: { conditions: [{ type, status }] },
  });
}

export const withGpus = (count: number) => ({
  containers: [{ name: 'main', image: 'busybox', resources: { limits: { 'nvidia.com/gpu': count } } }],
});
