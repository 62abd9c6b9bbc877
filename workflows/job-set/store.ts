/** The workflow's only mutable state, which the signal handlers and the main flow share. */
import { condition } from '@temporalio/workflow';
import type { JobSetStatus } from '../../model/api/types.js';
import { changeFrom, type Checkpoint, type CheckpointChange, checkpointOf } from '../../model/handover/checkpoint.js';
import type { Alarm } from '../../model/plan/next.js';
import { statusOf } from '../../model/state/recorded.js';
import type { State } from '../../model/state/state.js';
import { advanceClockTo, clock } from '../clock.js';

type Change = (state: State, now: number) => State;

export type Store = Readonly<{
  state: State;
  /** Puts a question to the model. */
  ask<T>(question: (state: State, now: number) => T): T;
  /** Moves on to the state that the model gives. */
  update(change: Change): void;
  /** The same, for what comes from outside: the workflow does not rest until it has looked at it. */
  observe(change?: Change): void;
  /** Whether anything was observed since `acknowledge`. */
  hasNews: boolean;
  acknowledge(): void;
  untilNews(alarm: Alarm | undefined): Promise<void>;
  /** Gives what the history lacks of the checkpoint. The caller must put that there. */
  takeCheckpoint(status?: JobSetStatus): CheckpointChange | undefined;
  /** The keys of the timeline's open bars. */
  bars: Set<string>;
}>;

/** `saved` is the checkpoint that the history of this run begins with. */
export function createStore(first: State, saved?: Checkpoint): Store {
  let state = first;
  let hasNews = false;
  let armed: Alarm | undefined;

  /** A timer that is still wanted runs on, which spares the history two events for each signal. */
  async function arm(alarm: Alarm | undefined): Promise<void> {
    if (alarm?.at === armed?.at) return;
    armed = alarm;
    if (
      !alarm ||
      (await condition(() => armed !== alarm, Math.max(1, Math.ceil(alarm.at - Date.now())), {
        summary: `until ${alarm.what}`,
      }))
    )
      return;
    advanceClockTo(alarm.at);
    [armed, hasNews] = [undefined, true];
  }

  let checkpoint = saved;
  return {
    get state() {
      return state;
    },
    get hasNews() {
      return hasNews;
    },
    ask: (question) => question(state, clock()),
    update(change) {
      state = change(state, clock());
    },
    observe(change) {
      state = change?.(state, clock()) ?? state;
      hasNews = true;
    },
    acknowledge() {
      hasNews = false;
    },
    untilNews(alarm) {
      void arm(alarm);
      return condition(() => hasNews);
    },
    takeCheckpoint(status = statusOf(state)) {
      const next = checkpointOf(state, status, clock());
      const change = changeFrom(checkpoint, next);
      if (change) checkpoint = next;
      return change;
    },
    bars: new Set(),
  };
}
