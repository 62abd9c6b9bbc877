/** Works out from the entries of a run's history what it hands over to the next. */
import * as v from 'valibot';
import { filterFields, without } from '../json.js';
import { TEXT } from '../schemas.js';
import { signalsOf } from '../state/desired.js';
import type { Testimony } from '../verdict/inquiry.js';
import { NEWS } from '../state/news.js';
import type { Handover } from './carry-on.js';
import { applyChange, type CheckpointChange } from './checkpoint.js';
import type { Entry } from './entries.js';
import { readFormat1 } from './format-1.js';

/** What the run with these entries hands over. `read` gives the entries of a run that it has replaced. */
export async function followRuns(
  entries: readonly Entry[],
  read: (runId: string) => Promise<Entry[]>,
): Promise<Handover> {
  const handover = handoverOf(entries, await inheritedBy(entries, read));
  const { checkpoint } = handover;
  // Its event ids mean nothing in another run.
  return { ...handover, checkpoint: checkpoint && { ...checkpoint, heardUntil: undefined } };
}

/** What the run's predecessor left it. Undefined if it has none, or has its own copy of that. */
async function inheritedBy(
  entries: readonly Entry[],
  read: (runId: string) => Promise<Entry[]>,
): Promise<Handover | undefined> {
  const link = entries.findLast((entry) => entry.kind === 'reset' || entry.kind === 'start' || isHandover(entry));
  const follow = async (runId: string): Promise<Handover | undefined> => {
    const before = await read(runId);
    return before.length > 0 ? followRuns(before, read) : undefined;
  };
  if (link?.kind === 'reset') return follow(link.from);
  if (link?.kind !== 'start' || !v.is(v.object({ after: TEXT }), link.input)) return undefined;
  // A terminated run may have been another JobSet's, which only a checkpoint can tell. And it vouches for no input.
  const terminated = await follow(link.input.after);
  return terminated?.checkpoint && { ...terminated, admitted: false };
}

function isHandover(entry: Entry): entry is Entry & { output: Handover } {
  return entry.kind === 'result' && entry.name === 'readHandover' && entry.output !== undefined;
}

function handoverOf(entries: readonly Entry[], earlier?: Handover): Handover {
  const built = entries.findIndex(({ kind }) => kind === 'build');
  const resetAt = entries.findLastIndex(({ kind }) => kind === 'reset');
  // What came before a reset is a copy of the earlier run's events.
  const own = entries.slice(resetAt + 1);
  const lastTask = own.findLast(({ kind }) => kind === 'task')?.id ?? 0;
  const atStart = earlier?.checkpoint ? earlier : { ...givenTo(entries[0]), ...earlier };
  const isOfFormat1 = built < 0 && lastTask > 0;
  const known = isOfFormat1
    ? readFormat1(entries, atStart)
    : entries.slice(earlier ? resetAt + 1 : 0).reduce(takeIn, atStart);
  return own.reduce((handover, entry) => hear(handover, entry, lastTask), known);
}

/** A run that continues another has a checkpoint in its input or, in format 1, the whole state. */
function givenTo(start: Entry | undefined): Handover {
  if (start?.kind !== 'start' || !start.continues) return {};
  const { checkpoint } = (start.input ?? {}) as Handover;
  return { ...(checkpoint ? { checkpoint } : readFormat1([start], {})), admitted: true };
}

function takeIn(handover: Handover, entry: Entry): Handover {
  if (isHandover(entry)) return entry.output;
  if (entry.kind !== 'call' && entry.kind !== 'result') return handover;
  const payload = entry.kind === 'call' ? entry.input : entry.output;
  const { checkpoint: change, testimony: told } = (payload ?? {}) as {
    checkpoint?: CheckpointChange;
    testimony?: Testimony;
  };
  if (entry.name === 'admit' && entry.kind === 'result' && payload) return { ...handover, admitted: true };
  if (entry.name === 'deleteJobs' && told) return { ...handover, testimony: told };
  if (!['record', 'checkpoint'].includes(entry.name) || !change || !(handover.checkpoint ?? change.format))
    return handover;
  // The checkpoint now has whatever else the run was handed, but for the watcher's conclusions.
  const { admitted, testimony, news } = handover;
  return {
    checkpoint: applyChange(handover.checkpoint, change),
    admitted,
    news: news && without(news, ['killed']),
    testimony: 'culprit' in change ? undefined : testimony,
  };
}

/** Adds a signal or a cancellation, unless the checkpoint has it. No task has taken in the events after `lastTask`. */
function hear(handover: Handover, entry: Entry, lastTask: number): Handover {
  const { uid, heardUntil = 0, restarts = 0 } = handover.checkpoint ?? {};
  if (entry.kind === 'cancel' && entry.id > heardUntil) return { ...handover, cancelled: true };
  if (entry.kind !== 'signal' || entry.plain) return handover;
  const [news] = entry.input;
  if (entry.signed && v.is(NEWS, news) && news.uid === uid) {
    const { census, pods, health, inPlace, departures, killed = [] } = news;
    const known = census === undefined ? handover.news : {};
    const said = filterFields({ pods, health, inPlace, departures }, (value) => value !== undefined);
    const unheard = [...(handover.news?.killed ?? []), ...(entry.id > lastTask ? killed : [])];
    return { ...handover, news: { ...known, ...said, killed: unheard } };
  }
  const signals = entry.id > heardUntil && signalsOf(entry.name, entry.input, restarts);
  return signals ? { ...handover, signals: { ...handover.signals, ...signals } } : handover;
}
