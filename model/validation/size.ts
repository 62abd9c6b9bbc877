/** Whether a manifest is small and shallow enough to be looked at further. */
import { MAX_BYTES, MAX_DEPTH } from '../api/limits.js';
import { LAST_APPLIED_ANNOTATION, STATE_ANNOTATION } from '../api/names.js';
import type { Problem } from '../api/types.js';
import { isObject, type JsonObject, without } from '../json.js';
import { fieldPath } from './problems.js';

const TOO_LARGE = { path: '', message: `the JobSet is over the limit of ${MAX_BYTES / 1024} KiB, measured as JSON` };

export function sizeProblem(manifest: JsonObject): Problem | undefined {
  const counted = withoutBookkeeping(manifest);
  // The walk comes first and gives up early, because a caller's object may be circular or share parts endlessly.
  let bytesAtLeast = 0;
  const walk = (value: unknown, keys: (string | number)[]): Problem | undefined => {
    const refuse = (message: string) => ({ path: keys.slice(0, 12).reduce<string>(fieldPath, ''), message });
    bytesAtLeast += typeof value === 'string' ? value.length : Number(value !== undefined);
    if (bytesAtLeast > MAX_BYTES) return TOO_LARGE;
    if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) {
      return refuse(`${value} is not a number that JSON can hold`);
    }
    if (typeof value !== 'object' || value === null) return undefined;
    if (keys.length >= MAX_DEPTH) return refuse(`is nested deeper than the limit of ${MAX_DEPTH} levels`);
    for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      if (typeof key === 'string' && part !== undefined) bytesAtLeast += key.length;
      const problem = walk(part, [...keys, key]);
      if (problem) return problem;
    }
    return undefined;
  };
  return (
    walk(counted, []) ?? (new TextEncoder().encode(JSON.stringify(counted)).length > MAX_BYTES ? TOO_LARGE : undefined)
  );
}

function withoutBookkeeping(manifest: JsonObject): JsonObject {
  const { metadata } = manifest;
  if (!isObject(metadata)) return { ...manifest, status: undefined };
  const annotations = isObject(metadata.annotations)
    ? without(metadata.annotations, [LAST_APPLIED_ANNOTATION, STATE_ANNOTATION])
    : metadata.annotations;
  return { ...manifest, status: undefined, metadata: { ...metadata, annotations, managedFields: undefined } };
}
