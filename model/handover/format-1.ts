/**
 * A run of format 1 wrote no checkpoints, and has its attempts only in its input. So this passes what the run was told,
 * at the times at which it was told, through today's model. Each ledger that it recorded overrules what follows from
 * that. Nothing here takes a step. Tests compare the result with those releases' own reports.
 */
import * as v from 'valibot';
import type { JobSetRef } from '../api/types.js';
import type { Finding } from '../detectors/detector.js';
import { detectors, failForSymptom, symptomOf } from '../detectors/index.js';
import { same } from '../digest.js';
import { avoidedNodes } from '../policy/bad-nodes.js';
import { failIfPastDeadline } from '../policy/deadlines.js';
import { decide } from '../policy/decide.js';
import { dueHook, obeyHook } from '../policy/recovery-hook.js';
import { openLedger, type StoredLedger } from '../state/annotation.js';
import { note, withDecided } from '../state/decided.js';
import { adoptEdits, lacksSpec, observeSignal, signalsOf, withDesired, withSignals } from '../state/desired.js';
import { noteResults } from '../state/evidence.js';
import { type JobView, keyOf } from '../state/job-view.js';
import { type Ledger, restartsCounted } from '../state/ledger.js';
import { NEWS } from '../state/news.js';
import { observe, observeListing, observeNews, withObserved } from '../state/observed.js';
import { type JobGroup, unpackJobs } from '../state/packing.js';
import { isStored, withRecorded } from '../state/recorded.js';
import type { Admission, Found, JobPage, RecordInput, RecordReply, Reply } from '../state/replies.js';
import { isRecovery } from '../state/stage.js';
import {
  type Decided,
  type Desired,
  isEdited,
  isOver,
  type Observed,
  type Recorded,
  type Result,
  type Signals,
  stageOf,
  type State,
} from '../state/state.js';
import { firstState, observeRead } from '../state/take-up.js';
import type { Handover } from './carry-on.js';
import { type Checkpoint, checkpointOf } from './checkpoint.js';
import type { Entry } from './entries.js';
import { explain, type Explanation } from './format-1-cause.js';

/** The input of a continued run, as far as it is of use. */
type Carried1 = Pick<Observed, 'view' | 'knownSince' | 'stale' | 'pods' | 'health' | 'inPlace'> &
  Omit<Desired, 'signals'> &
  Omit<Decided, 'ledger' | 'events'> &
  Recorded & { ref: JobSetRef; jobs: JobGroup[]; ledger: StoredLedger; wishes: Signals; milestones: Decided['events'] };

interface Reading {
  state?: State;
  now: number;
  /** The activities that the run waits for, the last that ended, and that one again if it did not go through. */
  awaited: string[];
  last?: string;
  unfinished?: string;
  /** The events that no task has taken in yet. */
  inbox: Entry[];
  /** The Jobs of a listing that has more pages. */
  listed: JobView[];
  /** The last ledger that was sent to be recorded. */
  sent?: RecordInput;
  heardUntil: number;
}

/** A request that is this old when it is found is not obeyed: its sender has seen by now that nothing came of it. */
const REQUESTS_LAST_MS = 3_600_000;

/** `inherited` is what an earlier run left this one. A worker of format 1 did not read that. */
export function readFormat1(entries: readonly Entry[], inherited: Handover): Handover {
  const [start] = entries;
  const { carried } = ((start?.kind === 'start' && start.continues && start.input) || {}) as { carried?: Carried1 };
  const resetAt = entries.findLastIndex(({ kind }) => kind === 'reset');
  const run: Reading = {
    state: carried?.ref && stateOf(carried),
    now: 0,
    awaited: [],
    inbox: [],
    listed: [],
    heardUntil: 0,
  };

  const steps = entries.filter(isStep);
  let isInherited = false;
  const read = entries.reduce((before, entry, position) => {
    const run = takeIn(before, entry, steps.find(({ id }) => id > entry.id)?.name);
    if (isInherited || !run.state || position < resetAt) return run;
    isInherited = true;
    return inherited.checkpoint?.uid === run.state.ref.uid
      ? { ...run, state: withPast(run.state, inherited.checkpoint) }
      : run;
  }, run);
  // A result that no task took in may hold the only copy of a log.
  const { state, sent, now, heardUntil } = read.inbox.filter(({ kind }) => kind === 'result').reduce(hear, read);
  const admitted = entries.some((entry) => entry.kind === 'result' && entry.name === 'admit') || inherited.admitted;
  if (!state) return { ...inherited, admitted };

  const unstored = sent?.ledger && { ledger: sent.ledger, revision: sent.revision, events: sent.milestones };
  const checkpoint = { ...checkpointOf(state, sent?.status ?? state.recorded.status, now), unstored, heardUntil };
  const begunAt = entries.slice(resetAt + 1).find(({ kind }) => kind === 'task')?.at ?? 0;
  const { signals, cancelled } = (entries.at(-1)?.at ?? 0) - begunAt < REQUESTS_LAST_MS ? inherited : {};
  return {
    checkpoint,
    signals,
    cancelled,
    admitted: true,
    ready: state.decided.ledger.roles.map(({ name, ready }) => ({ name, ready })),
  };
}

function withPast(state: State, { attempts, logs, time }: Checkpoint): State {
  return withDecided(state, { attempts, logs, time });
}

function stateOf(carried: Carried1): State {
  const { ref, view, knownSince, stale, pods, health, inPlace, revision, status, statusDigest } = carried;
  const { spec, specDigest, generation, refusedEdit, options, judgedWith, wishes: signals } = carried;
  const { ledger, attempts, milestones: events, culprit, time, logs, results, refusedSignal } = carried;
  const jobs = new Map(unpackJobs(carried.jobs).map((job) => [keyOf(job), job]));
  return {
    ref,
    observed: { view, jobs, knownSince, stale, pods, health, inPlace },
    desired: { spec, specDigest, generation, refusedEdit, options, judgedWith, signals, format1: true },
    decided: { ledger: openLedger(ledger), attempts, events, culprit, time, logs, results, refusedSignal },
    recorded: { revision, status, statusDigest },
    retries: [],
  };
}

function isStep(entry: Entry): entry is Entry & { name: string } {
  return entry.kind === 'call' || (entry.kind === 'result' && entry.local === true);
}

/** `next` names the next step that the run took. */
function takeIn(run: Reading, entry: Entry, next?: string): Reading {
  if (entry.kind === 'call') {
    return afterCall({ ...run, awaited: [...run.awaited, entry.name] }, entry.name, entry.input);
  }
  if (entry.kind === 'task') {
    return think(
      {
        ...run.inbox.reduce(hear, { ...run, now: entry.at, last: undefined, unfinished: undefined }),
        inbox: [],
        heardUntil: entry.id,
      },
      next,
    );
  }
  if (!isStep(entry)) return { ...run, inbox: [...run.inbox, entry] };
  return think(hear({ ...run, now: Math.max(run.now, entry.at) }, entry), next);
}

/** A run decided nothing while it waited for an activity, between two tries of one, with a read to come, or at the barrier. */
function think(run: Reading, next: string | undefined): Reading {
  const { state, awaited, unfinished, now } = run;
  if (!state || awaited.some((name) => name !== 'child') || (unfinished && unfinished === next)) return run;
  if (state.observed.stale && (next ?? 'readJobs').startsWith('readJob')) return run;
  const isAtBarrier = isRecovery(stageOf(state)) && (run.last === 'readJobs' || run.last === 'checkOldPods');
  let known = withObserved(lacksSpec(state) ? state : adoptEdits(state), { stale: false });
  if (isAtBarrier && !state.observed.stale) return { ...run, state: known };
  // Workers with `--kubernetes-only` refused a stop and a restart.
  const { settings } = state.observed.view as { settings?: { kubernetesOnly: boolean } };
  if (settings?.kubernetesOnly) known = withSignals(known, { stop: undefined, restart: undefined });
  return {
    ...run,
    state: isEdited(known) || (isOver(known) && run.last !== 'createJobs') ? known : decide(known, now),
  };
}

function afterCall(run: Reading, name: string, input: unknown): Reading {
  const { state, now } = run;
  if (!state) return run;
  const { restarts } = state.decided.ledger;
  if (name === 'child') return { ...run, state: withDecided(state, { hook: { workflowId: String(input), restarts } }) };
  const sent = input as RecordInput;
  if (name !== 'record' || !sent.ledger) return run;
  const ledger = openLedger(sent.ledger);
  let fresh = withObserved(lacksSpec(state) ? state : adoptEdits(state), { stale: false });
  const decisions = (each: Ledger): unknown => [each.restarts, each.round, restartsCounted(each), each.stage.end];
  const isMissed = !same(decisions(ledger), decisions(state.decided.ledger));
  const isLate = (ledger.stage.end ?? ledger.stage.hold)?.reason === 'DeadlineExceeded';
  const failed = sent.milestones.find(({ reason }) => reason === 'RecoveryHookFailed')?.message;
  const call = dueHook(fresh, now);
  if (call && failed) fresh = obeyHook(fresh, call, { error: failed.replace(/^.*? failed: /, '') }, now);
  const decided = isLate ? failIfPastDeadline(fresh, now) : isMissed ? decide(fresh, now) : fresh;
  return { ...run, sent, state: withDecided(decided, { ledger }) };
}

function hear(run: Reading, entry: Entry): Reading {
  const { state, now } = run;
  if (entry.kind === 'result') {
    const { name, output } = entry;
    const isDone = output !== undefined && (name !== 'record' || isStored(output as RecordReply));
    const awaited = run.awaited.filter((each) => each !== name);
    return afterResult({ ...run, awaited, last: name, unfinished: isDone ? undefined : name }, name, output);
  }
  if (state && entry.kind === 'cancel') return { ...run, state: observeSignal(state, { stop: true }) };
  if (!state || entry.kind !== 'signal') return run;
  const [news = { uid: '' }] = entry.input;
  if (entry.name === 'news') return v.is(NEWS, news) ? { ...run, state: observeNews(state, news, now) } : run;
  return {
    ...run,
    state: observeSignal(state, signalsOf(entry.name, entry.input, state.decided.ledger.restarts) ?? {}),
  };
}

function afterResult(run: Reading, name: string, output: unknown): Reading {
  const { now } = run;
  const { output: admission } = (output ?? {}) as { output?: Admission };
  if (name === 'admit' && admission)
    return { ...run, state: withDesired(firstState(admission, now), { format1: true }) };
  if (!run.state || output === undefined) return run;
  let { state } = run;
  const { jobs, view } = state.observed;
  if (name === 'readJobSet')
    return { ...run, state: observeRead(state, { before: view, found: output as Found | null, withJobs: true }, now) };
  if (name === 'child') {
    const call = dueHook(state, now);
    return call ? { ...run, state: obeyHook(state, call, { result: output }, now) } : run;
  }
  const reply = (output ?? {}) as Reply &
    Explanation &
    Partial<JobPage & RecordReply> & {
      confirmed?: Finding & Explanation;
      why?: string;
      results?: Result[];
      refused?: string;
    };
  state = observe(state, reply, now);
  if (name === 'readJobs') {
    const listed = [...run.listed, ...(reply.jobs ?? [])];
    if (reply.next ?? !reply.version) return { ...run, state, listed };
    return {
      ...run,
      listed: [],
      state: observeListing(state, { before: jobs, listed, version: reply.version }, now),
    };
  }
  if (reply.ledgerStored && reply.jobSet) state = withRecorded(state, { revision: reply.jobSet.revision });
  if (name === 'obeySignal' && (reply.refused ?? reply.jobSet?.suspend === state.desired.signals.suspend))
    state = withSignals(state, { suspend: undefined });
  if (name === 'createJobs' && avoidedNodes(state.decided.ledger, state.desired.options, now).length > 0)
    state = note(state, { avoiding: true });
  if (reply.cause) state = explain(state, reply, now);
  if (reply.results) state = noteResults(state, reply.results);
  const finding = reply.confirmed ?? (reply.why && { why: reply.why });
  for (const [reason, detector] of detectors) {
    const symptom = (reason === 'StartupTimeout') === (name === 'checkStartup') && symptomOf(state, detector, now);
    if (!finding || !symptom) continue;
    state = failForSymptom(state, detector, symptom, finding, now);
    if (reply.confirmed?.cause && state.decided.culprit?.uid === symptom.job)
      state = explain(state, reply.confirmed, now);
  }
  return { ...run, state };
}
