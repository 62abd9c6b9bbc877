/** Looking at JSON whose shape is not yet known. */
import { MAX_DEPTH } from './api/limits.js';

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** For an annotation, which anyone may have written. Gives undefined if it is missing, or is no JSON. */
export function parseJson(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isEmpty(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Object.keys(value).length === 0;
}

/** Own fields only, since a label may well be called `constructor`. */
export function own<T>(object: Record<string, T>, key: string): T | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

export function filterFields<T extends object>(object: T, keep: (value: unknown, key: string) => boolean): T {
  return Object.fromEntries(Object.entries(object).filter(([key, value]) => keep(value, key))) as T;
}

export function without<T extends object>(object: T | undefined, keys: readonly string[] = []): T {
  return filterFields(object ?? ({} as T), (_, key) => !keys.includes(key));
}

/**
 * A copy in which a field that is null is absent, as it is to Kubernetes. It is cut off past the depth that validation
 * allows, which would otherwise overflow the stack.
 */
export function withoutNulls<T>(value: T, depth = 0): T {
  if (depth > MAX_DEPTH) return {} as T;
  if (Array.isArray(value)) return value.map((item: unknown) => withoutNulls(item, depth + 1)) as T;
  if (!isObject(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(fields.map(([key, field]) => [key, withoutNulls(field, depth + 1)])) as T;
}

export type Immutable<T> = T extends object ? { readonly [Key in keyof T]: Immutable<T[Key]> } : T;
