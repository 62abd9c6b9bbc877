/** How a node reports a fatal fault or its coming end. A sign is written as a rule for it is. */
import { quote } from '../validation/problems.js';
import type { Node } from './kubernetes.js';

const conditions = (status: string, ...types: string[]): string[] => types.map((type) => `condition:${type}=${status}`);

const BUILT_IN = [
  // NVSentinel. Its watches of heat and power are left out, since those pass.
  ...conditions('True', 'GpuMemWatch', 'GpuNvlinkWatch', 'GpuPcieWatch', 'GpuDriverWatch', 'CSPMaintenance'),
  ...conditions('True', 'SysLogsXIDError', 'SysLogsSXIDError', 'SysLogsGPUFallenOff'),
  // EKS
  ...conditions('False', 'AcceleratedHardwareReady', 'KernelReady', 'NetworkingReady', 'StorageReady'),
  'taint:aws-node-termination-handler/spot-itn',
  'taint:aws-node-termination-handler/scheduled-maintenance',
  // GKE
  'taint:cloud.google.com/impending-node-termination',
  'label:cloud.google.com/active-node-maintenance=ONGOING',
  // AKS
  ...conditions('True', 'GPUMissing', 'XIDErrors', 'NVLinkStatusInactive', 'IBLinkFlapping', 'VMEventScheduled'),
  // node-problem-detector
  ...conditions('True', 'KernelDeadlock', 'ReadonlyFilesystem', 'CperHardwareErrorFatal'),
  // Karpenter, cluster-autoscaler and Kubernetes
  'taint:karpenter.sh/disrupted',
  'taint:ToBeDeletedByClusterAutoscaler',
  'taint:node.kubernetes.io/out-of-service',
];

const RULE = /^(condition:[\w./-]+=(True|False|Unknown)|taint:[\w./-]+|label:[\w./-]+=[\w.-]*)$/;
const MOST_RULES = 50;

/** The built-in rules and those of the text, or what is wrong with it. */
export function readWarningRules(text: string): string[] | string {
  const words = text.trim().split(/[\s,]+/);
  if (words.length > MOST_RULES) return `has ${words.length} rules; the limit is ${MOST_RULES}`;
  const more = words.filter((word) => word !== 'on');
  const wrong = more.find((word) => !RULE.test(word));
  return wrong === undefined
    ? [...BUILT_IN, ...more]
    : `must be "on", "off", or rules such as condition:GpuBroken=True, taint:KEY and label:KEY=VALUE, not ${quote(wrong)}`;
}

export function signsOf({ metadata, spec, status }: Node): string[] {
  return [
    ...(status?.conditions ?? []).map(({ type, status }) => `condition:${type}=${status}`),
    ...(spec?.taints ?? []).map(({ key }) => `taint:${key}`),
    ...Object.entries(metadata.labels ?? {}).map(([key, value]) => `label:${key}=${value}`),
  ];
}

/**
 * So many nodes do not break at once: more likely whatever reports it has. `count` gives the nodes that have a sign.
 * Only some nodes may report a condition at all, such as those with GPUs.
 */
export function isWidespread(
  sign: string,
  count: (sign: string) => number,
  nodes: number,
  cameAtOnce = false,
): boolean {
  const [, condition] = /^(condition:.*=)/.exec(sign) ?? [];
  const reporting = condition ? count(`${condition}True`) + count(`${condition}False`) : 0;
  // A reporter that writes a condition only when it holds tells nothing of the other nodes.
  if (cameAtOnce && reporting === count(sign) && count(sign) >= 3) return true;
  const peers = reporting > count(sign) ? reporting : nodes;
  return count(sign) >= Math.min(3, Math.max(2, peers)) && count(sign) > peers / 5;
}
