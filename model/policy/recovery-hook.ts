/** `recovery-hook`: between attempts, a workflow of the user's has its say. */
import * as v from 'valibot';
import type { RecoveryHookAnswer, RecoveryHookInput } from '../api/report.js';
import type { HookTarget } from '../api/types.js';
import { formatDuration } from '../duration.js';
import { isObject, own, without } from '../json.js';
import { TEXT } from '../schemas.js';
import { withHookAnswer } from '../state/attempts.js';
import { announce, commit, withDecided } from '../state/decided.js';
import { isRecovery } from '../state/stage.js';
import { stageOf, type State } from '../state/state.js';
import { clip, printable } from '../text.js';
import { quote } from '../validation/problems.js';
import { avoidedNodes, markNodes, MOST_BAD_NODES } from './bad-nodes.js';
import { endJobSet } from './endings.js';
import { hold } from './hold.js';
import { restartsUsed } from './restart-window.js';
import { maxRestartsOf } from '../api/unattended.js';

export type HookCall = HookTarget & Readonly<{ timeoutMs: number; input: RecoveryHookInput }>;

export type HookOutcome = Readonly<{ result?: unknown; error?: string; timedOut?: true }>;

const DEFAULT_TIMEOUT_MS = 600_000;
const NODE = v.pipe(
  TEXT,
  v.maxLength(253),
  v.regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/),
);

const ANSWER = v.strictObject({
  action: v.nullish(v.picklist(['continue', 'hold', 'fail'])),
  avoidNodes: v.nullish(v.pipe(v.array(NODE), v.maxLength(MOST_BAD_NODES))),
  message: v.nullish(TEXT),
});

const WANTED: Record<string, string> = {
  action: 'continue, hold or fail',
  avoidNodes: `a list of up to ${MOST_BAD_NODES} names of nodes`,
  message: 'a string',
};

/** Undefined unless a failure has restarted the JobSet, and the hook is yet to answer for it. */
export function dueHook({ ref, observed, desired, decided }: State, now: number): HookCall | undefined {
  const { hook } = observed.view;
  const { ledger, attempts } = decided;
  const { stage, restarts, lastFailure } = ledger;
  if (!hook || !isRecovery(stage) || !stage.asksHook || stage.name === 'backoff') return undefined;
  // A workflow that has taken the JobSet up knows only what the ledger does.
  const known = { attempt: restarts - 1, startedAt: new Date(observed.knownSince).toISOString(), cause: lastFailure };
  const input = {
    ...ref,
    attempt: attempts.findLast(({ attempt }) => attempt === known.attempt) ?? known,
    restartsUsed: restartsUsed(ledger, desired.options, now),
    maxRestarts: maxRestartsOf(desired),
    avoidedNodes: avoidedNodes(ledger, desired.options, now),
  };
  return { ...hook, timeoutMs: desired.options.recoveryHookTimeout ?? DEFAULT_TIMEOUT_MS, input };
}

function faultOf(result: unknown): string | undefined {
  if (!isObject(result)) return `its result must be an object, not ${quote(result)}`;
  const field = v.safeParse(ANSWER, result).issues?.[0].path?.[0].key as string | undefined;
  if (field === undefined) return undefined;
  const wanted = own(WANTED, field);
  return wanted
    ? `its ${field} must be ${wanted}, not ${quote(result[field])}`
    : `its result has the unknown field ${quote(field)}`;
}

/** A hook that fails, or whose answer makes no sense, holds up no restart. */
export function obeyHook(
  before: State,
  { name, input, timeoutMs }: HookCall,
  outcome: HookOutcome,
  now: number,
): State {
  const late = outcome.timedOut && `no answer within ${formatDuration(timeoutMs)}`;
  const error = late ?? outcome.error ?? faultOf(outcome.result ?? {});
  const given = (error ? {} : (outcome.result ?? {})) as RecoveryHookAnswer;
  const action = given.action ?? 'continue';
  const avoidNodes = given.avoidNodes?.length ? given.avoidNodes : undefined;
  const brief = (text?: string): string | undefined => (text ? printable(clip(text, 300)) : undefined);
  const answer = { name, action, avoidNodes, message: brief(given.message), error: brief(error) };
  const said = error ? `failed: ${answer.error}` : `answered ${action}${answer.message ? `: ${answer.message}` : ''}`;
  const message = `the recovery hook ${name} ${said}`;
  const event = error
    ? ({ type: 'Warning', reason: 'RecoveryHookFailed' } as const)
    : ({ type: 'Normal', reason: 'RecoveryHookAnswered' } as const);

  let state = withDecided(before, { attempts: withHookAnswer(before.decided.attempts, input.attempt.attempt, answer) });
  state = announce(commit(state, { stage: without(stageOf(state), ['asksHook']) }), { ...event, message }, now);
  if (avoidNodes)
    state = markNodes(state, avoidNodes, { byHook: true, why: `the recovery hook ${name} named it` }, now);
  const cause = { reason: 'RecoveryHook', message };
  if (action === 'hold') return hold(state, { ...cause, since: now, byHook: true }, now);
  return action === 'fail' ? endJobSet(state, 'Failed', cause, now) : state;
}
