/** The cluster as the workflow has heard of it. News may be late or come twice, so versions decide. */
import { isOlder, type Version } from '../api/versions.js';
import type { Witness } from '../verdict/witness.js';
import { noteKilled } from './evidence.js';
import { censusOf, followJob, type JobRef, type JobView, jobWentBack, keyOf } from './job-view.js';
import { changedUnedited, type JobSetView, jobSetWentBack } from './jobset-view.js';
import type { News } from './news.js';
import { retryDelay, retryNow } from './retries.js';
import type { Observed, State } from './state.js';
import { withDecided } from './decided.js';
import type { Wait } from '../api/report.js';
import { isFault, isOrdinary } from '../pods/waits.js';

const DEPARTURES_KEPT = 50;
const CONTEST_FORGOTTEN_MS = 60_000;

export function withObserved(state: State, change: Partial<Omit<Observed, 'jobs'>>): State {
  return { ...state, observed: { ...state.observed, ...change } };
}

export function withJobs(state: State, jobs: Observed['jobs']): State {
  return { ...state, observed: { ...state.observed, jobs } };
}

/** Takes in a signal of the watcher. */
export function observeNews(before: State, news: Partial<News>, now: number): State {
  const { uid, census, watchFailure } = news;
  const tellsOfWatch = (watchFailure ?? census) && watchFailure !== before.observed.watchFailure;
  const state = tellsOfWatch ? withObserved(before, { watchFailure }) : before;
  // Signed news from when the namespace was open can be sent again, so only a read opens it.
  if (uid === state.ref.uid && news.jobSet && !news.jobSet.closed && state.observed.view.closed) {
    const jobSet = { ...news.jobSet, closed: true } as const;
    return withObserved(observe(state, { ...news, jobSet }, now), { stale: true });
  }
  // It may be of another JobSet of this name, or the watcher knows of none. A read tells whether ours is gone.
  return uid === state.ref.uid ? observe(state, news, now) : withObserved(state, { stale: true });
}

/** Takes in what the watcher or an activity has seen. */
export function observe(before: State, news: Omit<News, 'uid'>, now: number): State {
  const {
    jobSet,
    jobs = [],
    vanished = [],
    census,
    noService,
    pods,
    killed,
    health,
    inPlace,
    departures,
    outage,
  } = news;
  let state = census === undefined ? before : afterGap(before, news);
  if (jobSet === null) state = withObserved(state, { gone: true });
  if (jobSet) state = seeJobSet(state, jobSet);
  if (jobs.length + vanished.length > 0) state = seeJobs(state, jobs, vanished, now);
  if (pods !== undefined) {
    const since = (known: number | undefined, holds: (wait: Wait) => boolean): number | undefined =>
      pods?.waits.some(holds) ? (known ?? now) : undefined;
    const { unschedulableSince, troubledSince, faultSince } = state.observed;
    state = withObserved(state, {
      pods: pods ?? undefined,
      unschedulableSince: since(unschedulableSince, ({ reason }) => reason === 'Unschedulable'),
      troubledSince: since(troubledSince, (wait) => !isOrdinary(wait)),
      faultSince: since(faultSince, isFault),
    });
  }
  if (departures) state = seeDepartures(state, departures);
  // No pod can start while the API server is down, so the start-up timeout begins again.
  if (outage) state = withObserved(state, { knownSince: now });
  // A census is from a watcher that may be new, and then has yet to conclude anything.
  if (health !== undefined || census !== undefined) state = withObserved(state, { health: health ?? undefined });
  if (inPlace !== undefined || census !== undefined) state = withObserved(state, { inPlace: inPlace ?? undefined });
  if (news.series) state = withDecided(state, { series: news.series });
  if (killed) state = noteKilled(state, killed);
  const disagrees = census !== undefined && census !== censusOf(state.observed.jobs.values());
  if (disagrees) state = withObserved(state, { stale: true });
  return noService ? withObserved(state, { prepared: false }) : state;
}

function seeDepartures(state: State, seen: readonly Witness[]): State {
  const known = new Set([...state.observed.jobs.values()].flatMap(({ uid, gone }) => (gone ? [] : uid)));
  // The watcher keeps few of each Job, and tells of all of them together.
  const told = new Set(seen.map(({ job }) => job));
  const kept = (state.observed.departures ?? []).filter(
    ({ job, cutShort }) => known.has(job) && (cutShort ?? !told.has(job)),
  );
  const all = [...new Map([...kept, ...seen].map((each) => [each.pod, each])).values()];
  const departures = all.filter(({ cutShort }, i) => cutShort ?? i >= all.length - DEPARTURES_KEPT);
  return withObserved(state, {
    departures,
    newFailure: state.observed.newFailure || seen.some(({ cutShort, stopsAll }) => cutShort ?? stopsAll),
  });
}

/** The watcher has listed anew, as it does after an outage of the API server and after a restore. */
function afterGap(before: State, { jobSet, censusVersion }: Omit<News, 'uid'>): State {
  const { view, jobs } = before.observed;
  const state = retryNow(before, ({ failure }) => failure === 'Outage');
  const wentBack =
    (jobSet && isOlder(jobSet.version, view.version)) ||
    (censusVersion !== undefined && [...jobs.values()].some((job) => isOlder(censusVersion, job.version)));
  return wentBack ? withObserved(state, { stale: true }) : state;
}

function seeJobSet(state: State, seen: JobSetView): State {
  const { view } = state.observed;
  const late = isOlder(seen.version, view.version);
  // The view is kept, so that the read which follows can be compared with it.
  if (!late && (jobSetWentBack(view, seen) || changedUnedited(view, seen))) {
    return withObserved(state, { stale: true });
  }
  const [older, newer] = late ? [seen, view] : [view, seen];
  const spec = newer.spec ?? (older.generation === newer.generation ? older.spec : undefined);
  return withObserved(state, { view: { ...newer, spec } });
}

function seeJobs(state: State, seen: readonly JobView[], vanished: readonly JobRef[], now: number): State {
  const jobs = new Map(state.observed.jobs);
  let { newFailure, contested } = state.observed;
  for (const view of seen) {
    const held = jobs.get(keyOf(view));
    if (held && isOlder(view.version, held.version)) continue;
    const job = followJob(held, view);
    jobs.set(keyOf(job), job);
    if (job.failure && !held?.failure && job.attempt === state.decided.ledger.restarts) newFailure = true;
    const suspendedByOthers = job.suspended && held?.uid === job.uid && !held.suspended && !state.observed.view.suspend;
    if (suspendedByOthers) contested = afterContest(contested, now);
  }
  for (const ref of vanished) {
    const held = jobs.get(keyOf(ref));
    if (held?.uid === ref.uid) jobs.set(keyOf(ref), { ...held, gone: true });
  }
  return withObserved(withJobs(state, jobs), { newFailure, contested });
}

/** We resume a Job that another party suspends, but ever more slowly, so that the two do not spin. */
function afterContest(contested: Observed['contested'], now: number): Observed['contested'] {
  const { times = 0, until = 0 } = contested ?? {};
  if (now < until) return contested;
  const recent = now - until > CONTEST_FORGOTTEN_MS ? 0 : times;
  return { times: recent + 1, until: recent === 0 ? now : now + retryDelay(2 * recent) };
}

export type JobListing = Readonly<{
  /** The Jobs that were known when the listing began. */
  before: Observed['jobs'];
  listed: readonly JobView[];
  version: Version;
}>;

/**
 * Ends a live listing, whose pages have been observed. A Job that the listing lacks is gone. A Job that the listing
 * shows in an earlier state than we knew is read again.
 */
export function observeListing(state: State, { before, listed, version }: JobListing, now: number): State {
  const byUid = new Map(listed.map((job) => [job.uid, job]));
  const byPlace = new Map(listed.map((job) => [keyOf(job), job]));
  const vanished = [...state.observed.jobs.values()].filter(
    (job) => !isOlder(version, job.version) && !byUid.has(job.uid),
  );
  const wentBack = [...before.values()].filter((job) => {
    const found = byUid.get(job.uid) ?? byPlace.get(keyOf(job));
    return found ? jobWentBack(job, found) : isOlder(version, job.version);
  });
  const next = observe(state, { vanished }, now);
  return wentBack.length > 0 ? forgetJobs(next, wentBack) : next;
}

/** Drops Jobs that were known, so that a read can put others in their place whatever their versions. */
export function forgetJobs(state: State, doubted: Iterable<JobView>): State {
  const jobs = new Map(state.observed.jobs);
  for (const job of doubted) jobs.delete(keyOf(job));
  return withObserved(withJobs(state, jobs), { stale: true });
}
