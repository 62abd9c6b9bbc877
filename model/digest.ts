/** Comparing JSON values, whatever the order of their keys. */
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { isObject, own } from './json.js';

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
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => same(item, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  const agree = (key: string): boolean => same(own(a, key), own(b, key));
  return Object.keys(a).every(agree) && Object.keys(b).every((key) => Object.hasOwn(a, key) || agree(key));
}
