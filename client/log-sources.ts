/** Which containers have a log to read. */
import type { Pod } from '../model/api/kubernetes.js';
import { Label } from '../model/api/names.js';
import type { JobSet } from '../model/api/types.js';
import { compareNames } from '../model/text.js';
import { didYouMean } from '../model/validation/near-miss.js';
import { quote } from '../model/validation/problems.js';
import { invalid } from './errors.js';

export interface LogFilter {
  role?: string;
  /** The index of a Job within its role. */
  index?: number;
  container?: string;
  /** Of an earlier attempt there is what was kept of its failed pods, the culprit's first. */
  attempt?: number;
}

export interface LogSource {
  role: string;
  index: number;
  /** The value of `restarts` when its Job was made. */
  attempt: number;
  pod: string;
  container: string;
  /** How often the kubelet has restarted this container within its pod. */
  restartCount: number;
}

/** A filter that nothing can match is refused, so that it is not taken for a JobSet with no output. */
export function selectorOf({ metadata, spec }: JobSet, { role, index, container, attempt }: LogFilter): string {
  const all = spec.replicatedJobs ?? [];
  const roles = all.filter(({ name }) => role === undefined || name === role);
  if (role !== undefined && roles.length === 0) throw unknown('role', role, all);
  const containers = roles.flatMap(({ template }) => {
    const pod = template.spec.template.spec;
    return [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])];
  });
  if (container !== undefined && !containers.some(({ name }) => name === container)) {
    throw unknown('container', container, containers);
  }
  const most = Math.max(0, ...roles.map(({ replicas = 1 }) => replicas));
  if (index !== undefined && !(Number.isInteger(index) && index >= 0 && index < most)) {
    throw invalid(`no Job has the index ${quote(index)}${most > 0 ? `; the highest is ${most - 1}` : ''}`);
  }
  return Object.entries({
    [Label.jobSetUid]: metadata.uid,
    [Label.role]: role,
    [Label.jobIndex]: index,
    [Label.attempt]: attempt,
  })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}

function unknown(what: string, word: string, known: { name: string }[]): Error {
  const names = [...new Set(known.map(({ name }) => name))];
  return invalid(`no ${what} is called ${quote(word)}${didYouMean(word, names) || `; there are: ${names.join(', ')}`}`);
}

/** The containers that have started, in reading order. `key` differs for each run of a container. */
export function containersOf(pods: Pod[], filter: LogFilter): { key: string; source: LogSource; running: boolean }[] {
  const found = pods.flatMap(({ metadata: { uid, name: pod, labels = {} }, status }) => {
    const job = {
      role: labels[Label.role] ?? '',
      index: Number(labels[Label.jobIndex]),
      attempt: Number(labels[Label.attempt] ?? 0),
    };
    return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]
      .filter(({ name }) => filter.container === undefined || name === filter.container)
      .filter(({ state, lastState }) => state?.running ?? state?.terminated ?? lastState?.terminated)
      .map(({ name: container, restartCount, state }) => ({
        key: `${uid}/${container}/${restartCount}`,
        source: { ...job, pod, container, restartCount },
        running: state?.running !== undefined,
      }));
  });
  return found.sort(({ source: a }, { source: b }) => a.attempt - b.attempt || compareNames(a.pod, b.pod));
}
