/** `node-warnings`: the node of a pod reports a fatal fault, or its coming end. */
import { markNodes, noteLeftNodes } from '../policy/bad-nodes.js';
import { listSome } from '../text.js';
import type { Detector } from './detector.js';

export const nodeWarning: Detector<'NodeWarning'> = {
  suspect({ observed, desired }) {
    const { symptom } = observed.health ?? {};
    return symptom?.reason === 'NodeWarning' && desired.options.nodeWarnings ? symptom : undefined;
  },
  summary: "confirm a node's warning",
  describe: ({ node, sign, others }) =>
    `the node ${node} reports ${sign}${others.length > 0 ? `; ${listSome([...others], 3)} warn too` : ''}`,
  // The scheduler heeds no condition, and would put the new pods on the same nodes.
  prepare: (state, { node, others, sign }, now) =>
    noteLeftNodes(
      markNodes(
        state,
        [...others, node],
        { byHook: true, why: `it reported ${others.length > 0 ? 'a warning' : sign}` },
        now,
      ),
      [...others, node],
      now,
    ),
};
