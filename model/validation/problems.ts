/** Writing down where a problem is and what was found there. */
import type { Problem } from '../api/types.js';
import { isObject } from '../json.js';

const MAX_PROBLEMS = 100;
const MAX_QUOTED = 80;

export function fieldPath(parent: string, key: string | number): string {
  if (typeof key === 'number') return `${parent}[${key}]`;
  if (!/^[A-Za-z_]\w{0,62}$/.test(key)) return `${parent}[${quote(key, 320)}]`;
  return parent ? `${parent}.${key}` : key;
}

/** Also reads the API server's form, in which a map's key stands in brackets without quotes. */
export function pathKeys(path: string): string[] {
  const steps = path.matchAll(/\[("(?:[^"\\]|\\["\\bfnrt]|\\u[\da-f]{4})*")\]|\[([^\]]*)\]|([^.[\]]+)/g);
  return [...steps].map(([, quoted, bracketed, plain]) =>
    quoted ? (JSON.parse(quoted) as string) : (bracketed ?? plain ?? ''),
  );
}

/** Short, on one line and free of control characters, whatever the value. */
export function quote(value: unknown, limit = MAX_QUOTED): string {
  if (Array.isArray(value)) return 'a list';
  if (isObject(value)) return 'a mapping';
  if (typeof value !== 'string') return String(value);
  return JSON.stringify(value.length > limit ? `${value.slice(0, limit)}...` : value).replace(
    /[\u007f-\u00a0\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g,
    (unseen) => `\\u${unseen.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** A container's environment and arguments may hold secrets, and a problem goes into logs, Events and conditions. */
export function mayBeSecret(path: string): boolean {
  return /\.(env|command|args)(\[|$)/.test(path);
}

/** Like `quote`, but gives only the kind of a value that may be a secret. */
export function quoteAt(path: string, value: unknown): string {
  return mayBeSecret(path) && typeof value !== 'object' ? `a ${typeof value}` : quote(value);
}

/** For the message of a workflow's failure, which no codec encrypts. */
export function withoutValues(message: string): string {
  return message.replace(/(?<!\[)"(?:[^"\\]|\\.)*(?:"|$)(?!\])|(\["[^"]*"\])/g, (_, key?: string) => key ?? '"…"');
}

/** Problems travel in payloads and conditions, so their number is bounded. */
export function firstProblems(problems: Iterable<Problem>): Problem[] {
  const first: Problem[] = [];
  for (const problem of problems) {
    if (first.length === MAX_PROBLEMS) return [...first, { path: '', message: 'further problems are left out' }];
    first.push(problem);
  }
  return first;
}

export function describeProblems(problems: Problem[]): string {
  return problems.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('; ');
}
