/** Looking at JSON whose shape is not yet known. */

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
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

export type Immutable<T> = T extends object ? { readonly [Key in keyof T]: Immutable<T[Key]> } : T;
