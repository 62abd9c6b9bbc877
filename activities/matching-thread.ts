/** The other end of matching.ts. */
import { parentPort } from 'node:worker_threads';
import { RE2JS } from 're2js';

const PATTERNS_KEPT = 100;
const compiled = new Map<string, RE2JS>();

parentPort?.on('message', ({ pattern, lines }: { pattern: string; lines: string[] }) => {
  const from = performance.now();
  if (compiled.size >= PATTERNS_KEPT) compiled.clear();
  const expression = compiled.get(pattern) ?? RE2JS.compile(pattern);
  compiled.set(pattern, expression);
  parentPort?.postMessage({ found: lines.some((line) => expression.test(line)), ms: performance.now() - from });
});
