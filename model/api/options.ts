/** Our own options, which a JobSet carries as annotations. */
import { parseDuration } from '../duration.js';
import { filterFields, own } from '../json.js';
import { didYouMean } from '../validation/near-miss.js';
import { compiledSize } from '../validation/pattern-rules.js';
import { fieldPath, quote } from '../validation/problems.js';
import { BOOKKEEPING, PREFIX, RESTARTED_AT_ANNOTATION } from './names.js';
import type { Options, Problem } from './types.js';

/** The names that an option may give, as far as the caller knows them. */
export type Known = Readonly<{ roles?: readonly string[]; hooks?: readonly string[] }>;

/** Gives what is wrong with the text, or the value. */
type Parser = (text: string, known: Known) => string | { value: number | string };

const OFF = 'off';
const NO_OPTIONS = [...BOOKKEEPING, RESTARTED_AT_ANNOTATION];
/** Each line of a log is matched against it. */
const MAX_PROGRESS_INSTRUCTIONS = 1000;

const duration =
  (leastMs = 0, tooShort = 'must be more than zero'): Parser =>
  (text) => {
    const value = parseDuration(text);
    if (value === undefined) return `must be a duration such as 90s or 1h30m, or "off", not ${quote(text)}`;
    if (value < 0) return 'must not be negative';
    return value < leastMs ? `${tooShort}; "off" turns it off` : { value };
  };

const timeout = duration(Number.MIN_VALUE);
/** Logs are asked for by the second. */
const logTimeout = duration(1000, 'must be at least 1s');

const oneOf = (text: string, words: readonly string[], wanted: string): ReturnType<Parser> =>
  words.includes(text) ? { value: text } : `must be ${wanted}, not ${quote(text)}${didYouMean(text, words)}`;

const pattern: Parser = (text) => {
  const size = compiledSize(text);
  if (typeof size === 'string') return size;
  return size > MAX_PROGRESS_INSTRUCTIONS
    ? `compiles to ${size} instructions; the limit is ${MAX_PROGRESS_INSTRUCTIONS}`
    : { value: text };
};

const count: Parser = (text) =>
  /^[1-9]\d{0,5}$/.test(text) ? { value: Number(text) } : `must be a whole number from 1, or "off", not ${quote(text)}`;

const hook: Parser = (text, { hooks = [text] }) =>
  oneOf(text, hooks, `a hook that the workers allow with --recovery-hook (${hooks.join(', ') || 'they allow none'})`);

const OPTIONS: Record<string, [keyof Options, Parser]> = {
  'force-delete-after': ['forceDeleteAfter', duration()],
  'restart-backoff': ['restartBackoff', duration()],
  'restart-backoff-max': ['restartBackoffMax', duration()],
  deadline: ['deadline', timeout],
  'startup-timeout': ['startupTimeout', timeout],
  'suspend-strategy': ['suspendStrategy', (text) => oneOf(text, ['InPlace', 'Recreate'], 'InPlace, Recreate or "off"')],
  'keep-logs': ['keepLogs', (text) => oneOf(text, ['on', OFF], '"on" or "off"')],
  'progress-timeout': ['progressTimeout', logTimeout],
  'progress-pattern': ['progressPattern', pattern],
  'progress-grace': ['progressGrace', logTimeout],
  'progress-role': ['progressRole', (text, { roles = [text] }) => oneOf(text, roles, 'the name of a role')],
  'node-failure-timeout': ['nodeFailureTimeout', timeout],
  'avoid-node-after': ['avoidNodeAfter', count],
  'restart-window': ['restartWindow', timeout],
  'hold-on-failure': ['holdOnFailure', timeout],
  'recovery-hook': ['recoveryHook', hook],
  'recovery-hook-timeout': ['recoveryHookTimeout', timeout],
  'in-place-timeout': ['inPlaceTimeout', timeout],
};

export const OPTION_NAMES: readonly string[] = Object.keys(OPTIONS);

/** What the annotation sets, or what is wrong with it. */
function readOption(name: string, text: string, known: Known): Options | string {
  const [key, parse] = own(OPTIONS, name) ?? [];
  if (!key || !parse) {
    return `unknown annotation${didYouMean(name, OPTION_NAMES) || `; known are ${OPTION_NAMES.join(', ')}`}`;
  }
  if (text === OFF && key !== 'keepLogs') return { [key]: undefined };
  const parsed = parse(text, known);
  return typeof parsed === 'string' ? parsed : { [key]: parsed.value };
}

/** An option with a bad value keeps its default. */
export function readOptions(
  annotations: Record<string, string> | undefined,
  defaults: Options = {},
  known: Known = {},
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
    given = { ...given, restartBackoffMax: defaults.restartBackoffMax };
  }
  return { options: filterFields({ ...defaults, ...given }, (value) => value !== undefined), problems };
}
