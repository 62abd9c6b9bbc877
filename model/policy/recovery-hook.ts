/** `recovery-hook`: between attempts, a workflow of the user's has its say. */
import type { RecoveryHookAnswer, RecoveryHookInput } from '../api/report.js';
import type { HookTarget } from '../api/types.js';
import { isObject } from '../json.js';
import { withHookAnswer } from '../state/attempts.js';
import { announce, commit, withDecided } from '../state/decided.js';
import type { State } from '../state/state.js';
import { clip, printable } from '../text.js';
import { quote } from '../validation/problems.js';
import { avoidedNodes, markNodes, MOST_BAD_NODES } from './bad-nodes.js';
import { endJobSet } from './endings.js';
import { hold } from './hold.js';
import { restartsUsed } from './restart-window.js';

export type HookCall = HookTarget & Readonly<{ timeoutMs: number; input: RecoveryHookInput }>;

export type HookOutcome = Readonly<{ result?: unknown; error?: string }>;

const DEFAULT_TIMEOUT_MS = 600_000;
const NODE_NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

/** Undefined unless a failure has restarted the JobSet, and the hook is yet to answer for it. */
export function dueHook({ ref, observed, desired, decided }: State, now: number): HookCall | undefined {
  const { hook } = observed.view;
  const { ledger, attempts } = decided;
  const { restarts, restarting, hookAsked, teardown, lastFailure } = ledger;
  if (!hook || !teardown || hookAsked === restarts || !restarting?.reason.includes('FailurePolicy')) return undefined;
  // A workflow that has taken the JobSet up knows only what the ledger does.
  const known = { attempt: restarts - 1, startedAt: new Date(observed.knownSince).toISOString(), cause: lastFailure };
  const input = {
    ...ref,
    attempt: attempts.findLast(({ attempt }) => attempt === known.attempt) ?? known,
    restartsUsed: restartsUsed(ledger, desired.options, now),
    maxRestarts: desired.spec.failurePolicy?.maxRestarts ?? 0,
    avoidedNodes: avoidedNodes(ledger, desired.options, now),
  };
  return { ...hook, timeoutMs: desired.options.recoveryHookTimeout ?? DEFAULT_TIMEOUT_MS, input };
}

function faultOf(result: unknown): string | undefined {
  if (!isObject(result)) return `its result must be an object, not ${quote(result)}`;
  const { action, avoidNodes, message, ...others } = result;
  const isNode = (name: unknown): boolean => typeof name === 'string' && name.length < 254 && NODE_NAME.test(name);
  const nodes = avoidNodes ?? [];
  const [unknown] = Object.keys(others);
  if (unknown) return `its result has the unknown field ${quote(unknown)}`;
  if (!['continue', 'hold', 'fail'].includes((action ?? 'continue') as string)) {
    return `its action must be continue, hold or fail, not ${quote(action)}`;
  }
  if (!Array.isArray(nodes) || nodes.length > MOST_BAD_NODES || !nodes.every(isNode)) {
    return `its avoidNodes must be a list of up to ${MOST_BAD_NODES} names of nodes, not ${quote(nodes)}`;
  }
  return typeof (message ?? '') === 'string' ? undefined : `its message must be a string, not ${quote(message)}`;
}

/** A hook that fails, or whose answer makes no sense, holds up no restart. */
export function obeyHook(before: State, { name, input }: HookCall, outcome: HookOutcome, now: number): State {
  const error = outcome.error ?? faultOf(outcome.result ?? {});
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
  state = announce(commit(state, { hookAsked: state.decided.ledger.restarts }), { ...event, message }, now);
  if (avoidNodes) state = markNodes(state, avoidNodes, true, now);
  const cause = { reason: 'RecoveryHook', message };
  if (action === 'hold') return hold(state, { ...cause, since: now, byHook: true }, now);
  return action === 'fail' ? endJobSet(state, 'Failed', cause, now) : state;
}
