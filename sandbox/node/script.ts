/** Reads from a pod's annotations how it is to behave. */
import { Label } from '../../model/api/names.js';
import { parseDuration } from '../../model/duration.js';
import { SANDBOX_PREFIX } from './settings.js';

export interface Exit {
  exitCode: number;
  reason: string;
  message?: string;
}

export interface Script {
  runForMs: number;
  readyAfterMs: number;
  stopAfterMs: number;
  stopExitCode: number;
  exit: Exit;
  /** Why the kubelet fails the pod: `Evicted` when its containers end, and any other before they start. */
  podReason?: string;
  /** Why the pod stays Pending. */
  waiting?: { reason: string; message: string };
  log: string;
  /** How often the log is written again. */
  logEveryMs: number;
}

type Values = Record<string, string | undefined>;

const POD_KEYS =
  'run-for exit-code exit-reason pod-reason fail-attempts ready-after stop-after stop-exit-code waiting-reason log log-every'.split(
    ' ',
  );

/** A bad annotation holds back a pod that has yet to start, and fails one that runs. Either way its status says why. */
export function readScript(annotations: Values, labels: Values = {}): Script {
  try {
    return parseScript(annotations, Number(labels[Label.attempt] ?? 0));
  } catch (error) {
    const fault = { reason: 'CreateContainerConfigError', message: (error as Error).message };
    return {
      runForMs: 0,
      readyAfterMs: 0,
      stopAfterMs: 0,
      stopExitCode: 143,
      exit: { exitCode: 128, ...fault },
      waiting: fault,
      log: '',
      logEveryMs: Infinity,
    };
  }
}

function parseScript(annotations: Values, attempt: number): Script {
  const keys = Object.keys(annotations).filter((key) => key.startsWith(SANDBOX_PREFIX));
  const unknown = keys.find((key) => !POD_KEYS.includes(key.slice(SANDBOX_PREFIX.length)));
  if (unknown) throw new Error(`${unknown} is not an annotation for pods; those are ${POD_KEYS.join(', ')}`);

  const text = (key: string): string | undefined => annotations[SANDBOX_PREFIX + key] || undefined;
  const read = (key: string, parse: (value: string) => number, wanted: string): number | undefined => {
    const value = text(key);
    const parsed = value === undefined ? undefined : parse(value);
    if (Number.isNaN(parsed)) throw new Error(`${SANDBOX_PREFIX}${key}: "${value}" is not ${wanted}`);
    return parsed;
  };
  const duration = (key: string): number | undefined => read(key, parseSpan, 'a duration, such as 500ms or 1m30s');
  const count = (key: string, most: number): number | undefined =>
    read(key, (value) => (/^\d+$/.test(value) && +value <= most ? +value : NaN), `a whole number up to ${most}`);

  const failAttempts = count('fail-attempts', 1e9);
  const reason = text('exit-reason');
  const implied = reason === 'OOMKilled' ? 137 : Number(reason !== undefined || failAttempts !== undefined);
  const exitCode = count('exit-code', 255) ?? implied;
  const failing = attempt < (failAttempts ?? Infinity);
  const waiting = text('waiting-reason');
  return {
    runForMs: duration('run-for') ?? 1000,
    readyAfterMs: duration('ready-after') ?? 0,
    stopAfterMs: duration('stop-after') ?? 0,
    stopExitCode: count('stop-exit-code', 255) ?? 143,
    exit: failing ? { ...exitWith(exitCode), ...(reason && { reason }) } : exitWith(0),
    podReason: failing ? text('pod-reason') : undefined,
    waiting: waiting ? { reason: waiting, message: `held by ${SANDBOX_PREFIX}waiting-reason` } : undefined,
    log: text('log') ?? '',
    logEveryMs: Math.max(100, duration('log-every') ?? Infinity),
  };
}

export function exitWith(exitCode: number): Exit {
  return { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error' };
}

function parseSpan(text: string): number {
  if (text === 'forever' || text === 'never') return Infinity;
  return text.startsWith('-') ? NaN : (parseDuration(text) ?? NaN);
}
