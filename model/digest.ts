/** Comparing JSON values, whatever the order of their keys. */
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { isObject } from './json.js';

export function sortedJson(value: unknown): string {
  const sortKeys = (_key: string, part: unknown): unknown =>
    isObject(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  return JSON.stringify(value, sortKeys) ?? '';
}

/** Digests are stored on Jobs and in histories, so the way they are made can never change. */
export function digest(value: unknown): string {
  return bytesToHex(sha256(sortedJson(value))).slice(0, 16);
}

export function same(a: unknown, b: unknown): boolean {
  return a === b || sortedJson(a) === sortedJson(b);
}
