/** The one variable of a JobSet's workflow. Signals arrive while a step is awaited, so there has to be one. */
import { condition, patched } from '@temporalio/workflow';
import type { Context, State } from '../../model/state/state.js';

type Change = (state: State, context: Context) => State;

export type Store = Readonly<{
  state: State;
  /** Puts a question to the model. */
  ask<T>(question: (state: State, context: Context) => T): T;
  /** Moves on to the state that the model gives. */
  update(change: Change): void;
  /** The same, for what comes from outside: the workflow does not rest until it has looked at it. */
  observe(change?: Change): void;
  /** Whether anything was observed since `acknowledge`. */
  hasNews: boolean;
  acknowledge(): void;
  untilNews(timer?: { ms: number; summary: string }): Promise<unknown>;
}>;

export function contextNow(): Context {
  return { now: Date.now(), patched: (patch = 'real-clusters') => patched(patch) };
}

export function createStore(first: State): Store {
  let state = first;
  let hasNews = false;
  return {
    get state() {
      return state;
    },
    get hasNews() {
      return hasNews;
    },
    ask: (question) => question(state, contextNow()),
    update(change) {
      state = change(state, contextNow());
    },
    observe(change) {
      state = change?.(state, contextNow()) ?? state;
      hasNews = true;
    },
    acknowledge() {
      hasNews = false;
    },
    untilNews: (timer) =>
      timer ? condition(() => hasNews, timer.ms, { summary: timer.summary }) : condition(() => hasNews),
  };
}
