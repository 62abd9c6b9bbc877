/**
 * Where two pieces of Kubernetes JSON differ in meaning. A program written in Go, such as Kueue or a webhook,
 * rewrites whatever it edits: it respells quantities, drops some zero values and adds others. None of that is a change.
 */
import { same } from '../digest.js';
import { isObject, own } from '../json.js';
import { fieldPath } from '../validation/problems.js';
import { parseQuantity } from './quantity.js';

/** Maps whose every key counts, even with an empty value. */
const STRING_MAPS = ['labels', 'annotations', 'nodeSelector', 'matchLabels', 'volumeAttributes', 'options'];
const QUANTITY_MAPS = ['requests', 'limits', 'overhead'];
const QUANTITIES = ['sizeLimit', 'divisor'];

/** Objects that Go writes even when they are empty. Any other empty object has a meaning, as `emptyDir` has. */
const PLAIN_OBJECTS = ['metadata', 'resources', ...STRING_MAPS, ...QUANTITY_MAPS];

/** What an absent field stands for, where that is not just an empty string or list. */
const IMPLIED: Record<string, unknown> = {
  protocol: 'TCP',
  divisor: '0',
  hostNetwork: false,
  hostPID: false,
  hostIPC: false,
  readOnly: false,
  stdin: false,
  stdinOnce: false,
  tty: false,
  hostPort: 0,
  initialDelaySeconds: 0,
  timeoutSeconds: 0,
  periodSeconds: 0,
  successThreshold: 0,
  failureThreshold: 0,
};

export interface Difference {
  path: string;
  before: unknown;
  after: unknown;
}

/** Names the deepest fields that differ. A list whose length changed is one difference. */
export function* differences(before: unknown, after: unknown, path = '', field = ''): Generator<Difference> {
  if (before === after) return;
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    for (const [index, item] of before.entries()) yield* differences(item, after[index], fieldPath(path, index));
  } else if (isObject(before) && isObject(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const [was, is] = [own(before, key), own(after, key)];
      if (was === is || ((QUANTITY_MAPS.includes(field) || QUANTITIES.includes(key)) && sameQuantity(was, is)))
        continue;
      if (STRING_MAPS.includes(field)) yield { path: fieldPath(path, key), before: was, after: is };
      else yield* differences(was ?? implied(key, is), is ?? implied(key, was), fieldPath(path, key), key);
    }
  } else {
    yield { path, before, after };
  }
}

function implied(key: string, other: unknown): unknown {
  if (Array.isArray(other)) return [];
  if (isObject(other)) return PLAIN_OBJECTS.includes(key) ? {} : undefined;
  return other === '' || other === own(IMPLIED, key) ? other : undefined;
}

function sameQuantity(a: unknown, b: unknown): boolean {
  const value = parseQuantity(a);
  return value !== undefined && value === parseQuantity(b);
}

/** One spelling for all that `differences` takes to be the same. */
export function canonical(value: unknown, field = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => canonical(item));
  if (!isObject(value) || STRING_MAPS.includes(field)) return value;
  const fields = Object.entries(value).flatMap(([key, each]) => {
    const quantity = QUANTITY_MAPS.includes(field) || QUANTITIES.includes(key) ? parseQuantity(each) : undefined;
    const plain = quantity?.toString() ?? canonical(each, key);
    return same(plain, implied(key, plain)) ? [] : [[key, plain] as const];
  });
  return Object.fromEntries(fields);
}
