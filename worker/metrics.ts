/** Our Prometheus metrics. Temporal's exporter serves them beside the SDK's own. */
import type { MetricMeter } from '@temporalio/common';
import type { TelemetryOptions } from '@temporalio/worker';
import type { Observer } from '../activities/context.js';
import type { KubeError } from '../kube/errors.js';
import type { JobSetName } from '../model/api/types.js';
import type { WatcherHealth } from '../watcher/index.js';

export interface Metrics extends Observer {
  kubeResponse(method: string, error?: KubeError): void;
  temporalReachable(reachable: boolean): void;
  backlog(seconds: number): void;
  /** Undefined while another worker watches. */
  watcher: (health: WatcherHealth | undefined) => void;
}

/** Not found, a conflict, and an expired version: these tell how things stand, and are no failures. */
const ANSWERS = [404, 409, 410];

const RECOVERY = 'jobset_recovery_seconds';

export function exporter(bindAddress: string): TelemetryOptions['metrics'] {
  return {
    attachServiceName: false,
    prometheus: {
      bindAddress,
      useSecondsForDurations: true,
      histogramBucketOverrides: { [RECOVERY]: [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600] },
    },
  };
}

export function createMetrics(meter: MetricMeter): Metrics {
  const counter = (name: string, help: string) => meter.createCounter(name, undefined, help);
  const gauge = (name: string, help: string) => meter.createGauge(name, 'float', undefined, help);
  const ended = {
    Completed: counter('jobset_completed_total', 'JobSets that completed'),
    Failed: counter('jobset_failed_total', 'JobSets that failed'),
  };
  const restarts = counter('jobset_restarts_total', 'Restarts of JobSets');
  const recovery = meter.createHistogram(RECOVERY, 'float', undefined, 'From a failure until all Jobs are ready again');
  const requests = counter('jobset_kube_requests_total', 'Kubernetes requests; code 200 is any success, 0 no answer');
  const failures = counter('jobset_kube_failures_total', 'Kubernetes requests that were refused or had no answer');
  const reachable = gauge('jobset_temporal_reachable', '1 if Temporal answered the latest probe');
  const backlog = gauge('jobset_backlog_seconds', 'How long the oldest workflow task has waited for a worker');
  const active = gauge('jobset_watcher_active', '1 on the worker that watches the cluster');
  const stale = gauge('jobset_watcher_stale_seconds', 'Time since the watcher heard from the API server');
  const watched = gauge('jobset_watched_jobsets', 'JobSets that the watcher follows');
  const longestRestart = gauge('jobset_longest_restart_seconds', 'Age of the oldest restart still in progress');
  const longestBlocked = gauge('jobset_longest_blocked_seconds', 'Age of the oldest Blocked condition');
  const held = gauge('jobset_held_jobsets', 'JobSets that are held for a person');
  const paused = gauge('jobset_detection_paused_jobsets', 'JobSets whose hangs or lost nodes would go unnoticed');
  const undelivered = counter('jobset_undelivered_messages_total', 'Tries to post a message that failed');
  const lasting = gauge(
    'jobset_condition_seconds',
    'How long a condition of a JobSet has held; 0 once it no longer does',
  );
  let troubles: WatcherHealth['troubles'] = [];
  const labels = ({ name, namespace }: JobSetName) => ({ jobset_name: name, namespace });

  return {
    finished: (jobSet, state) => ended[state].add(1, labels(jobSet)),
    restarted: (jobSet) => restarts.add(1, labels(jobSet)),
    // Fifteen series for each JobSet ever seen would swamp the exporter.
    recovered: ({ namespace }, seconds) => recovery.record(Math.max(0, seconds), { namespace }),
    undelivered: (receiver) => undelivered.add(1, { receiver }),
    kubeResponse(method, error) {
      requests.add(1, { method, code: error?.code ?? 200 });
      const [verb, resource] = error?.request?.split(' ') ?? [];
      if (error && verb && resource && !ANSWERS.includes(error.code))
        failures.add(1, { verb, resource, code: error.code });
    },
    temporalReachable: (yes) => reachable.set(Number(yes)),
    backlog: (seconds) => backlog.set(seconds),
    watcher(health) {
      active.set(health ? 1 : 0);
      stale.set(Math.max(0, health?.staleSeconds ?? 0));
      watched.set(health?.jobSets ?? 0);
      longestRestart.set(Math.max(0, health?.longestRestartSeconds ?? 0));
      longestBlocked.set(Math.max(0, health?.longestBlockedSeconds ?? 0));
      held.set(health?.held ?? 0);
      paused.set(health?.detectionPaused ?? 0);
      const keyOf = ({ namespace, name, condition }: (typeof troubles)[number]): string =>
        `${namespace}/${name}/${condition}`;
      const present = new Set(health?.troubles.map(keyOf));
      const over = troubles.flatMap((each) => (present.has(keyOf(each)) ? [] : { ...each, seconds: 0 }));
      troubles = health?.troubles ?? [];
      // Prometheus would rename a label called `namespace`.
      for (const { namespace, name, condition, seconds } of [...over, ...troubles])
        lasting.set(seconds, { jobset_namespace: namespace, jobset_name: name, condition });
    },
  };
}
