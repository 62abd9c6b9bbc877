/** Comparing JSON values, whatever the order of their keys. */
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { isObject } from './json.js';

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isObject(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, sorted(value[key])]));
}

export function sortedJson(value: unknown): string {
  return JSON.stringify(sorted(value)) ?? '';
}

/** Digests are stored on Jobs and in histories, so the way they are made can never change. */
export function digest(value: unknown): string {
  return bytesToHex(sha256(sortedJson(value))).slice(0, 16);
}

export function same(a: unknown, b: unknown): boolean {
  return a === b || sortedJson(a) === sortedJson(b);
}
