/** Our own options, which a JobSet carries as annotations. */
import { parseDuration } from '../duration.js';
import { filterFields, own } from '../json.js';
import { didYouMean } from '../validation/near-miss.js';
import { fieldPath, quote } from '../validation/problems.js';
import { APPLIED_ANNOTATION, PREFIX, STATE_ANNOTATION } from './names.js';
import type { Options, Problem } from './types.js';

const DURATIONS: Record<string, Exclude<keyof Options, 'suspendStrategy' | 'keepLogs'>> = {
  'force-delete-after': 'forceDeleteAfter',
  'restart-backoff': 'restartBackoff',
  'restart-backoff-max': 'restartBackoffMax',
  deadline: 'deadline',
  'startup-timeout': 'startupTimeout',
};
const STRATEGIES = ['InPlace', 'Recreate'] as const;
const OFF = 'off';

export const OPTION_NAMES: readonly string[] = [...Object.keys(DURATIONS), 'suspend-strategy', 'keep-logs'];

/** What the annotation sets, or what is wrong with it. */
function readOption(name: string, text: string): Options | string {
  if (name === 'suspend-strategy') {
    const suspendStrategy = STRATEGIES.find((strategy) => strategy === text);
    if (suspendStrategy || text === OFF) return { suspendStrategy };
    return `must be InPlace, Recreate or "off", not ${quote(text)}${didYouMean(text, STRATEGIES)}`;
  }
  if (name === 'keep-logs') {
    return text === 'on' || text === OFF ? { keepLogs: text } : `must be "on" or "off", not ${quote(text)}`;
  }
  const key = own(DURATIONS, name);
  if (!key) return `unknown annotation${didYouMean(name, OPTION_NAMES) || `; known are ${OPTION_NAMES.join(', ')}`}`;
  if (text === OFF) return { [key]: undefined };
  const ms = parseDuration(text);
  if (ms === undefined) return `must be a duration such as 90s or 1h30m, or "off", not ${quote(text)}`;
  if (ms < 0) return 'must not be negative';
  if (ms === 0 && (key === 'deadline' || key === 'startupTimeout')) return 'must be more than zero; "off" turns it off';
  return { [key]: ms };
}

/** An option with a bad value keeps its default. */
export function readOptions(
  annotations: Record<string, string> | undefined,
  defaults: Options = {},
): { options: Options; problems: Problem[] } {
  let given: Options = {};
  const problems: Problem[] = [];
  const refuse = (key: string, message: string) =>
    problems.push({ path: fieldPath('metadata.annotations', key), message });

  for (const [key, text] of Object.entries(annotations ?? {})) {
    if (!key.startsWith(PREFIX) || key === STATE_ANNOTATION || key === APPLIED_ANNOTATION) continue;
    const option = readOption(key.slice(PREFIX.length), String(text));
    if (typeof option === 'string') refuse(key, option);
    else given = { ...given, ...option };
  }
  if ((given.restartBackoffMax ?? Infinity) < (given.restartBackoff ?? 0)) {
    refuse(`${PREFIX}restart-backoff-max`, 'must not be less than restart-backoff');
    given = { ...given, restartBackoffMax: defaults.restartBackoffMax };
  }
  return { options: filterFields({ ...defaults, ...given }, (value) => value !== undefined), problems };
}
