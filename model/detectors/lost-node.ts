/** `node-failure-timeout`: the node of a pod is not Ready. */
import type { Node } from '../api/kubernetes.js';
import { formatDuration } from '../duration.js';
import type { Detector } from './detector.js';

export const lostNode: Detector<'NodeLost'> = {
  suspect({ observed, desired }) {
    const { symptom } = observed.health ?? {};
    const { nodeFailureTimeout = Infinity } = desired.options;
    return symptom?.reason === 'NodeLost' && symptom.forMs >= nodeFailureTimeout ? symptom : undefined;
  },
  summary: 'confirm that a node is lost',
  describe: ({ node, forMs }) => `the node ${node} has not been Ready for ${formatDuration(forMs)}`,
};

/** So many nodes do not fail at once: more likely the control plane cannot hear them. */
export function isMassOutage(down: number, all: number): boolean {
  return down >= 3 && down > all / 2;
}

export function isNodeReady({ status }: Node): boolean {
  return status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}
