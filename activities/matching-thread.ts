/** The other end of matching.ts. */
import { parentPort } from 'node:worker_threads';
import { RE2JS } from 're2js';
import type { Match } from './matching.js';

const PATTERNS_KEPT = 100;
const compiled = new Map<string, RE2JS>();

const GROUPS = ['step', 'loss'];

parentPort?.on('message', ({ pattern, lines, most }: { pattern: string; lines: string[]; most: number }) => {
  const from = performance.now();
  if (compiled.size >= PATTERNS_KEPT) compiled.clear();
  const expression = compiled.get(pattern) ?? RE2JS.compile(pattern);
  compiled.set(pattern, expression);
  const named = GROUPS.filter((name) => name in expression.namedGroups());
  const found: Match['found'] = [];
  for (const [line, text] of lines.entries()) {
    if (found.length >= most) break;
    if (!expression.test(text)) continue;
    const matcher = expression.matcher(text);
    const groups =
      named.length > 0 && matcher.find() ? named.map((name) => [name, matcher.group(name) ?? ''] as const) : [];
    found.push({ line, groups: Object.fromEntries(groups) });
  }
  parentPort?.postMessage({ found, ms: performance.now() - from } satisfies Match);
});
