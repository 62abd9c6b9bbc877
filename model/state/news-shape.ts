/** Anyone can send a signal, so a workflow checks that news is news before it goes by it. */
import { isObject } from '../json.js';
import type { News } from './jobset-view.js';

type Check = (value: unknown) => boolean;

const text: Check = (value) => typeof value === 'string';
const filled: Check = (value) => text(value) && value !== '';
const flag: Check = (value) => typeof value === 'boolean';
/** Counts, durations and times, all of which a `Date` must hold. */
const amount: Check = (value) => typeof value === 'number' && value >= 0 && value < 1e13;
const version: Check = (value) => text(value) || typeof value === 'number';
const maybe =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const listOf =
  (check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(check);

function shape(fields: Record<string, Check>): Check {
  const checks = Object.entries(fields);
  return (value) => isObject(value) && checks.every(([key, check]) => check(value[key]));
}

/** These come from labels, which may say anything. */
const number: Check = (value) => typeof value === 'number';
const jobRef = { role: text, index: number, uid: text };

const job = shape({
  ...jobRef,
  version,
  attempt: number,
  jobAttempt: number,
  parallelism: amount,
  startedAt: maybe(amount),
  failure: maybe(shape({ reason: text, message: text, at: amount })),
});

/** The options that are no numbers. */
const WORDS = ['suspendStrategy', 'keepLogs', 'progressPattern', 'progressRole', 'recoveryHook'];

const wait = shape({ reason: text, message: text, kind: text, count: amount, example: text });

const lasting = { job: text, pod: text, forMs: amount, since: amount };
const hang = shape({
  ...lasting,
  reason: (value) => value === 'NoProgress',
  logs: listOf(shape({ pod: text, container: text })),
});
const lostNode = shape({ ...lasting, reason: (value) => value === 'NodeLost', node: text });
const health = shape({
  symptom: maybe((value) => hang(value) || lostNode(value)),
  paused: maybe(shape({ reason: text, message: text })),
});

const attempt: Check = (value) => Number.isInteger(value) && amount(value) && (value as number) < 2 ** 31;
const inPlace = shape({
  gathering: maybe(shape({ attempt, job: text, pod: maybe(text), complete: maybe(text), finished: maybe(text) })),
  containerRestarts: maybe(shape({ most: amount, job: text })),
});

const jobSet = shape({
  version,
  generation: amount,
  suspend: flag,
  specDigest: text,
  spec: (value) => value === undefined,
  revision: amount,
  statusDigest: text,
  options: (value) =>
    isObject(value) && Object.entries(value).every(([key, each]) => (WORDS.includes(key) ? text : amount)(each)),
  optionProblems: maybe(listOf(shape({ path: text, message: text }))),
  hook: maybe(shape({ name: text, taskQueue: filled, workflowType: filled })),
  restartedAt: maybe(text),
  command: maybe(shape({ restart: maybe(number), reason: maybe(text) })),
  settings: maybe(shape({ kubernetesOnly: flag, maxHistoryEvents: amount })),
});

export const isNews = shape({
  uid: text,
  jobSet: (value) => value === null || maybe(jobSet)(value),
  jobs: maybe(listOf(job)),
  vanished: maybe(listOf(shape(jobRef))),
  census: maybe(text),
  censusVersion: maybe(version),
  watchFailure: maybe(text),
  pods: (value) => value === null || maybe(shape({ attempt: number, running: flag, waits: listOf(wait) }))(value),
  health: (value) => value === null || maybe(health)(value),
  inPlace: (value) => value === null || maybe(inPlace)(value),
  killed: maybe(listOf(shape({ attempt: number, pod: text, node: maybe(text) }))),
}) as (value: unknown) => value is News;
