/** The message patterns of failure rules. */
import { RE2JS } from 're2js';
import { MAX_PATTERN_INSTRUCTIONS, MAX_PATTERN_LENGTH } from '../api/limits.js';
import type { Problem, Spec } from '../api/types.js';
import { quote } from './problems.js';

export function* patternProblems({ failurePolicy }: Spec): Generator<Problem, void, void> {
  let instructions = 0;
  for (const [rule, { onJobFailureMessagePatterns }] of (failurePolicy?.rules ?? []).entries()) {
    for (const [index, pattern] of onJobFailureMessagePatterns.entries()) {
      const path = `spec.failurePolicy.rules[${rule}].onJobFailureMessagePatterns[${index}]`;
      const size = compiledSize(pattern);
      if (typeof size === 'string') yield { path, message: size };
      else instructions += size;
      if (instructions > MAX_PATTERN_INSTRUCTIONS) {
        const message = `the patterns up to here compile to more than the limit of ${MAX_PATTERN_INSTRUCTIONS} instructions`;
        return yield { path, message };
      }
    }
  }
}

/** The number of instructions, or what is wrong with the pattern. */
export function compiledSize(pattern: string): number | string {
  if (pattern.length > MAX_PATTERN_LENGTH)
    return `has ${pattern.length} characters; the limit is ${MAX_PATTERN_LENGTH}`;
  try {
    return RE2JS.compile(pattern).programSize();
  } catch (error) {
    return `does not compile as an RE2 pattern: ${quote((error as Error).message, 200)}`;
  }
}
