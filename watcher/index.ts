/** The activity that watches the cluster for a task queue. One worker runs it at a time. */
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../activities/context.js';
import { withHeartbeat } from '../activities/heartbeat.js';
import { Priorities } from '../activities/priorities.js';
import { holds } from '../model/state/status.js';
import type { Runs } from '../temporal/inspect.js';
import type { Watch } from './context.js';
import { Informer } from './informer.js';
import { NodeCache } from './nodes.js';
import { needsWorkflow } from './signals.js';
import { sweep } from './sweep.js';
import type { JobSetName } from '../model/api/types.js';

export interface WatcherHealth {
  /** Since the watch that has been silent longest was heard from. Up to 30 s is normal. */
  staleSeconds: number;
  jobSets: number;
  longestRestartSeconds: number;
  longestBlockedSeconds: number;
  held: number;
  detectionPaused: number;
  /** Each condition of a JobSet that an alert is for, and for how long it has held. */
  troubles: (JobSetName & { condition: string; seconds: number })[];
}

interface WatcherOptions extends Pick<Watch, 'temporal' | 'taskQueue' | 'log'> {
  cluster: Cluster;
  sweepIntervalMs: number;
  /** Called with undefined when this worker stops watching. */
  onHealth: (health: WatcherHealth | undefined) => void;
}

const TROUBLES = ['Held', 'Blocked', 'RestartingJobSet', 'PodsNotReady', 'Stalled', 'Slow', 'DetectionPaused'];
/** Most pass sooner, and each that is told of stays in the metrics for good. */
const LASTING_SECONDS = 60;
const HEALTH_MS = 2000;
/** The first sweep comes early: JobSets may have been deleted while nobody watched. */
const FIRST_SWEEP_MS = 1000;

export function watchCluster({ cluster, sweepIntervalMs, onHealth, ...shared }: WatcherOptions): Promise<void> {
  return withHeartbeat(async (call) => {
    const done = new AbortController();
    const signal = AbortSignal.any([call.signal, done.signal]);
    setMaxListeners(0, signal);
    // With another CRD other JobSets are ours. Ending has the watcher begin again from nothing.
    cluster.ownership.addEventListener('change', () => done.abort(), { signal });

    const watch: Watch = { ...cluster, ...shared, call: { ...call, signal }, priorities: new Priorities(), signal };
    const nodes = new NodeCache(watch);
    const informers = (cluster.settings.namespaces ?? [undefined]).map((each) => new Informer(watch, each, nodes));
    const { openness } = cluster;
    const tellOpenness = (event: Event): void => {
      const namespace = (event as CustomEvent<string>).detail;
      for (const { cache } of informers) cache.seeOpenness(namespace, openness.isOpen(namespace));
    };
    openness.addEventListener('change', tellOpenness, { signal });
    const reporter = setInterval(() => onHealth(healthOf(informers)), HEALTH_MS);
    watch.log.info('this worker watches the cluster');
    try {
      const informing = informers.map((informer) => informer.run());
      await Promise.all([...informing, keepSweeping(watch, informers, sweepIntervalMs)]);
      call.signal.throwIfAborted();
    } finally {
      done.abort();
      clearInterval(reporter);
      onHealth(undefined);
    }
  });
}

async function keepSweeping(watch: Watch, informers: Informer[], intervalMs: number): Promise<void> {
  const { signal, log } = watch;
  let runs: Runs = new Map();
  let begun = false;
  while (!signal.aborted) {
    try {
      await sleep(begun ? intervalMs : Math.min(FIRST_SWEEP_MS, intervalMs), undefined, { signal });
      begun ||= informers.some(({ synced, brokenWatches }) => synced || brokenWatches.size > 0);
      if (begun) runs = await sweep(watch, informers, runs);
    } catch (error) {
      if (!signal.aborted)
        log.warn({ error: (error as Error).message }, 'cannot list the workflows; trying again later');
    }
  }
}

function healthOf(informers: Informer[]): WatcherHealth {
  const live = informers.flatMap(({ cache }) => [...cache.jobSets.values()]).filter(({ view }) => needsWorkflow(view));
  const troubles = live.flatMap(({ ref: { namespace, name }, status }) =>
    TROUBLES.flatMap((condition) => {
      const began = holds(status, condition)?.lastTransitionTime;
      return began ? { namespace, name, condition, seconds: Math.max(1, (Date.now() - Date.parse(began)) / 1000) } : [];
    }),
  );
  const having = (wanted: string): typeof troubles => troubles.filter(({ condition }) => condition === wanted);
  const longest = (condition: string): number =>
    having(condition).reduce((most, each) => Math.max(most, each.seconds), 0);
  const heardAt = informers.flatMap((informer) => [...informer.heardAt.values()]);
  return {
    staleSeconds: (performance.now() - Math.min(...heardAt)) / 1000,
    jobSets: live.length,
    longestRestartSeconds: longest('RestartingJobSet'),
    longestBlockedSeconds: longest('Blocked'),
    held: having('Held').length,
    detectionPaused: having('DetectionPaused').length,
    troubles: troubles.filter(({ condition, seconds }) => condition === 'Held' || seconds >= LASTING_SECONDS),
  };
}
