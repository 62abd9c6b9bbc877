/** Draws on the Temporal UI's timeline. It has no notes, but it shows a timer as a bar with its summary. */
import { condition } from '@temporalio/workflow';
import { timelineOf } from '../../model/state/timeline.js';
import { clip, printable } from '../../model/text.js';
import type { Store } from './store.js';

const NEVER = '3650 days';

/** The timeline shows a summary as plain text, and escapes would show too. */
function asSummary(text: string): string {
  return clip(printable(text), 160).replace(/[`*_[\]<>]/g, '');
}

/** Starts a timer for each new bar, and cancels the timer of each bar that is not among `wanted`. */
export function drawTimeline({ state, bars }: Store, wanted = timelineOf(state)): void {
  for (const key of bars) if (!(key in wanted)) bars.delete(key);
  for (const [key, text] of Object.entries(wanted)) {
    if (bars.has(key)) continue;
    bars.add(key);
    void condition(() => !bars.has(key), NEVER, { summary: asSummary(text) });
  }
}
