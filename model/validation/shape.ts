/**
 * Checks of a value's shape. Each returns the value without its faulty parts, where a schema library would return
 * nothing, so that the rules can still run and one pass finds every problem.
 */
import { MAX_INT32 } from '../api/limits.js';
import type { Problem } from '../api/types.js';
import { isObject } from '../json.js';
import { didYouMean, nearMiss } from './near-miss.js';
import { fieldPath, mayBeSecret, quote, quoteAt } from './problems.js';

export type Shape = (value: unknown, path: string, problems: Problem[]) => unknown;

/** Says what is wrong with a string, if anything is. */
export type Format = (text: string) => string | undefined;

function refuse(problems: Problem[], path: string, message: string): undefined {
  problems.push({ path, message });
}

export const anything: Shape = (value) => value;

export function unsupported(why: string): Shape {
  return (_, path, problems) => refuse(problems, path, why);
}

export const flag: Shape = (value, path, problems) =>
  typeof value === 'boolean' ? value : refuse(problems, path, `must be true or false, not ${quoteAt(path, value)}`);

export function text(format?: Format): Shape {
  return (value, path, problems) => {
    if (typeof value !== 'string') {
      const advice = typeof value === 'object' ? '' : '; put it in quotes';
      const kind = typeof value === 'object' || mayBeSecret(path) ? '' : `the ${typeof value} `;
      return refuse(problems, path, `must be a string, not ${kind}${quoteAt(path, value)}${advice}`);
    }
    const fault = format?.(value);
    if (fault) refuse(problems, path, fault);
    return value;
  };
}

export function oneOf(known: readonly string[]): Shape {
  const choice = known.length > 1 ? `${known.slice(0, -1).join(', ')} or ${known.at(-1)}` : known.join();
  return (value, path, problems) => {
    const word = typeof value === 'string' ? value : '';
    if (known.includes(word)) return word;
    const message = `must be ${choice}, not ${quote(value)}${didYouMean(word, known)}`;
    return refuse(problems, path, message);
  };
}

export function count(max = MAX_INT32, min = 0): Shape {
  return (value, path, problems) => {
    if (typeof value !== 'number' || !Number.isInteger(value)) {
      const advice = typeof value === 'string' && /^\d+$/.test(value) ? '; remove the quotes' : '';
      return refuse(problems, path, `must be a whole number, not ${quote(value)}${advice}`);
    }
    if (value < 0) return refuse(problems, path, 'must not be negative');
    if (value < min) return refuse(problems, path, `must be at least ${min}`);
    return value > max ? refuse(problems, path, `must be at most ${max}, not ${value}`) : value;
  };
}

/** A faulty item becomes `standIn`, so that the others keep their indexes. */
export function list(item: Shape, standIn: unknown, { min = 0, max = Infinity } = {}): Shape {
  return (value, path, problems) => {
    if (!Array.isArray(value)) return refuse(problems, path, `must be a list, not ${quoteAt(path, value)}`);
    if (value.length < min) refuse(problems, path, 'must not be empty');
    if (value.length > max) refuse(problems, path, `has ${value.length} entries; the limit is ${max}`);
    return value.map((each, index) => item(each, fieldPath(path, index), problems) ?? standIn);
  };
}

export function map(entry: Shape, keyFormat?: Format): Shape {
  return (value, path, problems) => {
    if (!isObject(value)) return refuse(problems, path, `must be a mapping, not ${quoteAt(path, value)}`);
    const entries = Object.entries(value).map(([key, each]) => {
      const at = fieldPath(path, key);
      const fault = keyFormat?.(key);
      if (fault) refuse(problems, at, fault);
      return [key, each === null || each === undefined ? undefined : entry(each, at, problems)];
    });
    return Object.fromEntries(entries.filter(([, each]) => each !== undefined)) as unknown;
  };
}

interface ObjectRules {
  required?: string[];
  /**
   * For Kubernetes' own types, which gain fields with each release: the known fields that need no check. Any other
   * field passes too, unless it is all but spelled like a known one.
   */
  open?: string[];
}

/** As in Kubernetes, a field that is null counts as absent. */
export function object(fields: Record<string, Shape>, { required = [], open }: ObjectRules = {}): Shape {
  const known = [...Object.keys(fields), ...(open ?? [])];
  return (value, path, problems) => {
    if (!isObject(value)) return refuse(problems, path, `must be a mapping, not ${quoteAt(path, value)}`);
    const sound: [string, unknown][] = [];
    const misspelled = new Set<string | undefined>();
    for (const [key, each] of Object.entries(value)) {
      if (each === undefined) continue;
      const at = fieldPath(path, key);
      if (known.includes(key)) {
        if (each !== null) sound.push([key, (fields[key] ?? anything)(each, at, problems)]);
        continue;
      }
      const meant = nearMiss(key, known, open && (key.length > 8 ? 2 : 1));
      misspelled.add(meant);
      if (meant) refuse(problems, at, `unknown field; did you mean ${quote(meant)}?`);
      else if (!open) refuse(problems, at, `unknown field; known here are ${known.join(', ')}`);
    }
    for (const key of required) {
      if ((value[key] ?? undefined) !== undefined || misspelled.has(key)) continue;
      refuse(problems, fieldPath(path, key), 'is required');
    }
    return Object.fromEntries(sound.filter(([, each]) => each !== undefined));
  };
}
