/** Our own options, which a JobSet carries as annotations. */
import * as v from 'valibot';
import { formatDuration, parseDuration } from '../duration.js';
import { filterFields, without } from '../json.js';
import { AMOUNT, TEXT } from '../schemas.js';
import { didYouMean } from '../validation/near-miss.js';
import { compiledSize } from '../validation/pattern-rules.js';
import { fieldPath, quote } from '../validation/problems.js';
import { BOOKKEEPING, PREFIX, RESTARTED_AT_ANNOTATION } from './names.js';
import { readWarningRules } from './node-warnings.js';
import type { Problem } from './types.js';

/** The names that an option may give, as far as the caller knows them, and whether the spec has `maxRestarts`. */
export type Known = Readonly<{
  roles?: readonly string[];
  hooks?: readonly string[];
  receivers?: readonly string[];
  hasBudget?: boolean;
}>;

type Option<Value> = Readonly<{
  schema: v.GenericSchema<Value>;
  /** Gives what is wrong with the text, or the value. */
  parse(text: string, known: Known): string | { value: Value };
  format?: (value: number) => string;
}>;

export const RECEIVER_NAME = /^[-\w.]{1,63}$/;

const OFF = 'off';
const NO_OPTIONS = [...BOOKKEEPING, RESTARTED_AT_ANNOTATION];
/** Each line of a log is matched against it. */
const MAX_PROGRESS_INSTRUCTIONS = 1000;

const amount = (parse: Option<number>['parse']): Option<number> => ({ schema: AMOUNT, parse });
const words = (parse: Option<string>['parse']): Option<string> => ({ schema: TEXT, parse });

const duration = (leastMs = 0, tooShort = 'must be more than zero'): Option<number> => ({
  ...amount((text) => {
    const value = parseDuration(text);
    if (value === undefined) return `must be a duration such as 90s or 1h30m, or "off", not ${quote(text)}`;
    if (value < 0) return 'must not be negative';
    return value < leastMs ? `${tooShort}; "off" turns it off` : { value };
  }),
  format: formatDuration,
});

const timeout = duration(Number.MIN_VALUE);
/** Logs are asked for by the second. */
const logTimeout = duration(1000, 'must be at least 1s');

const oneOf = (text: string, choices: readonly string[], wanted: string): string | { value: string } =>
  choices.includes(text) ? { value: text } : `must be ${wanted}, not ${quote(text)}${didYouMean(text, choices)}`;

const pattern = words((text) => {
  const size = compiledSize(text);
  if (typeof size === 'string') return size;
  return size > MAX_PROGRESS_INSTRUCTIONS
    ? `compiles to ${size} instructions; the limit is ${MAX_PROGRESS_INSTRUCTIONS}`
    : { value: text };
});

const count = amount((text) =>
  /^[1-9]\d{0,5}$/.test(text) ? { value: Number(text) } : `must be a whole number from 1, or "off", not ${quote(text)}`,
);

const hook = words((text, { hooks = [text] }) =>
  oneOf(text, hooks, `a hook that the workers allow with --recovery-hook (${hooks.join(', ') || 'they allow none'})`),
);

const warningRules = words((text) => {
  const rules = readWarningRules(text);
  return typeof rules === 'string' ? rules : { value: text };
});

export const namesIn = (list: string): string[] => [...new Set(list.trim().split(/[\s,]+/))];

const receivers = words((text, { receivers: allowed }) => {
  // What is no name may be a URL, and is not repeated.
  if (!namesIn(text).every((name) => RECEIVER_NAME.test(name)))
    return 'must be names that the workers allow with --notify, and no URL';
  const wanted = `a name that the workers allow with --notify (${allowed?.join(', ') || 'they allow none'})`;
  const judged = namesIn(text).map((name) => oneOf(name, allowed ?? [name], wanted));
  return judged.find((each) => typeof each === 'string') ?? { value: text };
});

/**
 * The one declaration of each option. Its annotation, type, schema, `--default` and chart value follow from it, and
 * its comment is its row in docs/options.md.
 */
const OPTIONS = {
  /** `true` gives the other options the values for [a long run](unattended.md). */
  unattended: words((text) => oneOf(text, ['true', 'false'], '"true", "false" or "off"')),
  /** Deletes by force [an old pod](recovery.md#force-delete-after) that outstays its grace period by this long. */
  forceDeleteAfter: duration(),
  /** [The least time](recovery.md#restart-backoff) from a failure to the next attempt. */
  restartBackoff: duration(),
  /** The backoff doubles up to this. Default: 5m. */
  restartBackoffMax: duration(),
  /** Limits [the running time](recovery.md#deadline) of all attempts together. */
  deadline: timeout,
  /** Fails a Job that is [not ready](recovery.md#startup-timeout) after this long. */
  startupTimeout: timeout,
  /** `InPlace`, the default, or `Recreate`, which [keeps no Jobs](recovery.md#suspend-strategy) while suspended. */
  suspendStrategy: words((text) => oneOf(text, ['InPlace', 'Recreate'], 'InPlace, Recreate or "off"')),
  /** `off` keeps [what pods write](causes.md#logs-of-earlier-attempts) out of Temporal. Default: `on`. */
  keepLogs: words((text) => oneOf(text, ['on', OFF], '"on" or "off"')),
  /** Fails a Job when the logs show [no progress](recovery.md#hangs) for this long, at least 1s. */
  progressTimeout: logTimeout,
  /** RE2 for the lines that are progress, with [groups for step and loss](unattended.md#steps). Default: any line. */
  progressPattern: pattern,
  /** The time allowed for the first progress. Default: `progress-timeout`. */
  progressGrace: logTimeout,
  /** The role whose logs are read. Default: every role. */
  progressRole: words((text, { roles = [text] }) => oneOf(text, roles, 'the name of a role')),
  /** Fails a Job when the node of one of its pods has been [lost](recovery.md#lost-nodes) for this long. */
  nodeFailureTimeout: timeout,
  /** `on`, or further [rules](options.md#node-warnings): leaves a node that reports a fatal fault or its end. */
  nodeWarnings: warningRules,
  /** Keeps later pods off [a node](recovery.md#bad-nodes) that was at fault this many times. */
  avoidNodeAfter: count,
  /** Only [restarts within this time](recovery.md#restart-window) count towards `maxRestarts`. */
  restartWindow: timeout,
  /** [Waits for a person](recovery.md#hold-and-mend) for this long, in place of failing. */
  holdOnFailure: timeout,
  /** The name of [a workflow of yours](library.md#recovery-hook) to run between attempts. */
  recoveryHook: hook,
  /** How long the hook may take. Default: 10m. */
  recoveryHookTimeout: timeout,
  /** How long [a restart in place](in-place.md) may take before it gets new pods. Default, also if `off`: 10m. */
  inPlaceTimeout: timeout,
  /** The names of the webhooks that get [messages](reports.md#messages), with commas between them. */
  notify: receivers,
};

type Key = keyof typeof OPTIONS;

type Values = { readonly [K in Key]?: v.InferOutput<(typeof OPTIONS)[K]['schema']> };

/** Durations are in milliseconds; absent means off. */
export type Options = Values &
  Readonly<{
    /** Under `unattended`: the options that the JobSet does not write. Such a timeout acts only on more evidence. */
    unwritten?: readonly string[];
    /** Under `unattended`: the budget, if the spec has none. */
    maxRestarts?: number;
  }>;

/** What `unattended` stands for. Each comment goes into docs/options.md as the reason. */
const UNATTENDED: Values = {
  progressTimeout: 30 * 60_000, // PyTorch's longest default timeout for a collective
  startupTimeout: 10 * 60_000, // A registry or a volume may fail for a while
  nodeFailureTimeout: 2 * 60_000, // A node can reboot
  nodeWarnings: 'on',
  forceDeleteAfter: 2 * 60_000, // A partition can pass
  avoidNodeAfter: 1, // Only what points at a node counts
  restartBackoff: 5000, // It doubles in a crash loop
  restartWindow: 24 * 3_600_000,
  holdOnFailure: 72 * 3_600_000, // A weekend
};
const UNATTENDED_RESTARTS = 10;

const KEYS = Object.keys(OPTIONS) as Key[];

export const OPTION_NAMES: readonly string[] = KEYS.map((key) => key.replace(/[A-Z]/g, '-$&').toLowerCase());

export const OPTION_VALUES = v.object({
  ...Object.fromEntries(KEYS.map((key) => [key, v.optional(OPTIONS[key].schema)])),
  unwritten: v.optional(v.array(TEXT)),
  maxRestarts: v.optional(AMOUNT),
}) as v.GenericSchema<Options>;

/** What the annotation sets, or what is wrong with it. */
function readOption(name: string, text: string, known: Known): Options | string {
  const key = KEYS[OPTION_NAMES.indexOf(name)];
  if (!key) return `unknown annotation${didYouMean(name, OPTION_NAMES) || `; known are ${OPTION_NAMES.join(', ')}`}`;
  if ((text === OFF && key !== 'keepLogs') || (text === 'false' && key === 'unattended')) return { [key]: undefined };
  const parsed = OPTIONS[key].parse(text, known);
  return typeof parsed === 'string' ? parsed : { [key]: parsed.value };
}

/** An option that is `off` is there, and undefined. One with a bad value is left out. */
export function writtenOptions(
  annotations: Record<string, string> | undefined,
  known: Known,
): { options: Options; problems: Problem[] } {
  let given: Options = {};
  const problems: Problem[] = [];
  const refuse = (key: string, message: string) =>
    problems.push({ path: fieldPath('metadata.annotations', key), message });

  for (const [key, text] of Object.entries(annotations ?? {})) {
    if (!key.startsWith(PREFIX) || NO_OPTIONS.includes(key)) continue;
    // A block scalar in YAML ends in a line end, which no line of a log has.
    const option = readOption(key.slice(PREFIX.length), String(text).replace(/\n$/, ''), known);
    if (typeof option === 'string') refuse(key, option);
    else given = { ...given, ...option };
  }
  if ((given.restartBackoffMax ?? Infinity) < (given.restartBackoff ?? 0)) {
    refuse(`${PREFIX}restart-backoff-max`, 'must not be less than restart-backoff');
    given = without(given, ['restartBackoffMax']);
  }
  return { options: given, problems };
}

/** Those in force. An annotation wins over a worker's default, and that over what `unattended` stands for. */
export function readOptions(
  annotations: Record<string, string> | undefined,
  defaults: Options = {},
  known: Known = {},
): { options: Options; problems: Problem[] } {
  const { options: written, problems } = writtenOptions(annotations, known);
  const given = { ...defaults, ...written };
  const implied = given.unattended && {
    ...UNATTENDED,
    unwritten: Object.keys(UNATTENDED).filter((key) => !(key in written)),
    maxRestarts: known.hasBudget ? undefined : UNATTENDED_RESTARTS,
  };
  return { options: filterFields({ ...implied, ...given }, (value) => value !== undefined), problems };
}

export function isUnwritten({ unwritten = [] }: Options, key: Key): boolean {
  return unwritten.includes(key);
}

/** Each as `name=value`, the way an annotation would have it. */
export function formatOptions(options: Options): string[] {
  return KEYS.flatMap((key, i) => {
    const value = options[key];
    const { format = String } = OPTIONS[key];
    return value === undefined ? [] : `${OPTION_NAMES[i]}=${typeof value === 'number' ? format(value) : value}`;
  });
}
