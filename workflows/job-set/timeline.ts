/** Draws on the Temporal UI's timeline. It has no notes, but it shows a timer as a bar with its summary. */
import { condition } from '@temporalio/workflow';
import { withDecided } from '../../model/state/decided.js';
import { timelineOf } from '../../model/state/timeline.js';
import { clip, printable } from '../../model/text.js';
import { contextNow, type Store } from './store.js';

const NEVER = '3650 days';

/** The timeline shows a summary as plain text, and escapes would show too. */
export function asSummary(text: string): string {
  return clip(printable(text), 160).replace(/[`*_[\]<>]/g, '');
}

/** Starts a timer for each new line, and so cancels those of the lines that have ceased to be true. */
export function drawTimeline(store: Store): void {
  if (!contextNow().patched()) return;
  const lines = timelineOf(store.state);
  const isOpen = (key: string): boolean => store.state.decided.timeline?.includes(key) ?? false;
  const fresh = Object.entries(lines).filter(([key]) => !isOpen(key));
  store.update((state) => withDecided(state, { timeline: Object.keys(lines) }));
  for (const [key, text] of fresh) void condition(() => !isOpen(key), NEVER, { summary: asSummary(text) });
}
