/** Who may do what through Temporal. It knows nothing of Kubernetes' users, so a namespace is closed until opened. */
import { isObject } from '../json.js';
import { OPEN_LABEL, taskQueueLabel } from './names.js';

export function neverOpens(namespace: string, ownNamespace: string): boolean {
  return namespace.startsWith('kube-') || namespace === ownNamespace;
}

export function openCommand(namespace: string, taskQueue: string): string {
  return `kubectl label --overwrite namespace ${namespace} ${OPEN_LABEL}=${taskQueueLabel(taskQueue)}`;
}

export function whyClosed(namespace: string, taskQueue: string): string {
  const remedy = `Use a kubeconfig, or open it to all who can reach Temporal: ${openCommand(namespace, taskQueue)}`;
  return `the namespace ${namespace} is closed to Temporal. ${remedy}`;
}

/** Stands for a text of a closed namespace, to whoever lacks its key. */
export const SEALED = '(sealed)';

/** The fields of a report whose texts are names, states and times. Any other text is sealed, a new one too. */
const PUBLIC = new Set(
  `namespace name uid job pod node container example avoidedNodes avoidNodes rule ranks
  state terminalState type status reason podReason outcome action kind period refusedSignal
  waiting starting ready suspended deleting succeeded failed
  at asOf from until startTime lastTransitionTime startedAt readyAt endedAt`.split(/\s+/),
);

export function withoutText(value: unknown, field = ''): unknown {
  if (field === 'loss') return undefined;
  if (typeof value === 'string') return PUBLIC.has(field) ? value : SEALED;
  if (Array.isArray(value))
    return ['lastLines', 'frames'].includes(field) ? [SEALED] : value.map((item) => withoutText(item, field));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withoutText(each, key)]));
}

/** What a worker's codec notes in the metadata of a payload that it has decoded. */
export const Mark = { plain: 'was-plain', signed: 'was-signed' } as const;
