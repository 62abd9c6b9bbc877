/** Output for programs. */
import { print } from '../terminal.js';

/** `JSON.stringify` leaves some characters that a terminal acts on. Escaped, they mean the same. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(
    /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export async function dataWriter(format: 'json' | 'yaml'): Promise<(value: object) => string> {
  if (format === 'json') return toJson;
  const { toYaml } = await import('../../client/manifests/to-yaml.js');
  return (value) => toYaml(value).replace(/\n$/, '');
}

/** As kubectl does: a `List`, unless exactly one was asked for. */
export async function printObjects(items: object[], single: boolean, format: 'json' | 'yaml'): Promise<void> {
  const write = await dataWriter(format);
  print(write(single && items[0] ? items[0] : { apiVersion: 'v1', kind: 'List', items }));
}
