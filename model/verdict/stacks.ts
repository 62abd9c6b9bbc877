/** What the agents write of their processes just before a kill, and which process that shows to hold up the others. */
import * as v from 'valibot';
import type { StackGroup } from '../api/report.js';
import { parseJson } from '../json.js';
import { toRanges } from '../ranges.js';
import { AMOUNT, type Infer, TEXT } from '../schemas.js';
import { clip } from '../text.js';

/** The agent logs a line for each process that begins so and goes on in JSON, and then the last line. */
export const STACK_LINE = 'jobset agent: stack ';
export const END_OF_STACKS = 'jobset agent: end of stacks';

const SHORT = v.pipe(TEXT, v.maxLength(300));

const STACK = v.object({
  /** As in the variable RANK. */
  rank: v.optional(v.pipe(AMOUNT, v.integer())),
  /** `silent`: it runs, and native code keeps Python from answering. */
  state: v.picklist(['stopped', 'silent', 'answered']),
  /** The innermost first. `line` is the innermost outside of installed libraries. */
  frames: v.optional(v.pipe(v.array(SHORT), v.maxLength(12))),
  line: v.optional(SHORT),
  /** The collective that it has begun and not finished; empty if there is none, and absent if that is not known. */
  pending: v.optional(v.pipe(TEXT, v.regex(/^[\w:]{0,60}$/))),
});

export type Stack = Infer<typeof STACK>;
export type PodStack = Stack & Readonly<{ pod: string; rank: number }>;

const GROUPS_KEPT = 5;

export function stackIn(line: string): Stack | undefined {
  const at = line.indexOf(STACK_LINE);
  const stack = at < 0 ? undefined : parseJson(line.slice(at + STACK_LINE.length));
  return v.is(STACK, stack) ? stack : undefined;
}

/** The one that differs, where two or more others all agree. */
function oddOneOut(stacks: readonly PodStack[], keyOf: (stack: PodStack) => unknown): PodStack | undefined {
  const isAlone = (stack: PodStack): boolean =>
    stacks.every((other) => other === stack || keyOf(other) !== keyOf(stack));
  return stacks.length >= 3 && new Set(stacks.map(keyOf)).size === 2 ? stacks.find(isAlone) : undefined;
}

/** `complete`: these are all the ranks, so that one which stands out among them stands out in the run. */
export function stuckIn(
  stacks: readonly PodStack[],
  complete: boolean,
): { pod: string; why: string; line?: string } | undefined {
  const found = (stack: PodStack | undefined, why: string) =>
    stack && { pod: stack.pod, why: `rank ${stack.rank} ${why}`, line: stack.line };
  const stopped = stacks.find(({ state }) => state === 'stopped');
  if (stopped || !complete) return found(stopped, 'has been stopped by a signal');

  const outside = stacks.filter(({ pending }) => !pending);
  const [first] = outside;
  if (first && outside.length < stacks.length && outside.every(({ pod }) => pod === first.pod)) {
    return found(
      first,
      `${first.state === 'silent' ? 'does not answer' : 'is in no collective'}, and the others wait in one`,
    );
  }
  const odd = first ? undefined : oddOneOut(stacks, ({ pending }) => pending);
  const usual = stacks.find((each) => each !== odd)?.pending;
  return (
    found(odd, `waits in ${odd?.pending}, and the others in ${usual}`) ??
    found(
      oddOneOut(stacks, ({ line, state }) => line ?? state),
      'is at another line than all the others',
    )
  );
}

/** Ranks with equal stacks are one group. The smallest come first. */
export function groupsOf(stacks: readonly PodStack[]): StackGroup[] {
  const groups = new Map<string, PodStack[]>();
  for (const stack of stacks) {
    const key = JSON.stringify([stack.state, stack.frames, stack.pending]);
    groups.set(key, [...(groups.get(key) ?? []), stack]);
  }
  return [...groups.values()]
    .sort((a, b) => a.length - b.length)
    .slice(0, GROUPS_KEPT)
    .map((all) => {
      const { state, frames = [], pending } = all[0]!;
      return {
        ranks: clip(toRanges(all.map(({ rank }) => rank)), 200),
        state,
        collective: pending || undefined,
        frames: [...frames],
      };
    });
}
