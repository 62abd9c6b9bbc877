import type { Client } from '@temporalio/client';
import { DEFAULT_TASK_QUEUE } from '../model/api/names.js';
import type { JobSetChange, Selection } from '../model/api/requests.js';
import type { JobSet, JobSetInput, JobSetManifest } from '../model/api/types.js';
import { quote } from '../model/validation/problems.js';
import type { TemporalSource } from '../temporal/settings.js';
import type { Abortable } from './abort.js';
import { type AccessOptions, defaultNamespace, viaOf } from './access.js';
import { apply, type Verdict } from './apply.js';
import { OwnCluster } from './cluster.js';
import { invalid } from './errors.js';
import { JobSetHandle } from './handle.js';
import { changesSince, list, snapshot } from './listing.js';
import { prepare, prepareSchedule } from './prepare.js';
import { requireOpen } from './request.js';
import { type JobSetSchedule, schedule } from './schedule.js';
import { type OutageListener, Temporal } from './temporal.js';
import { type Period, type Report, report } from './report.js';

export interface ConnectOptions extends TemporalSource, AccessOptions, Abortable, OutageListener {
  /** The task queue that serves the cluster. Defaults to `JOBSET_TASK_QUEUE`, then `jobset`. */
  taskQueue?: string;
  /** A client of your own, used as it is in place of Temporal's settings. Closing it is left to you. */
  temporal?: Client;
}

export interface ApplyOptions extends Abortable {
  /** It is an error if the manifest names another. */
  namespace?: string;
  /** Get the cluster's verdict, and change nothing. */
  dryRun?: boolean;
  /** If the JobSet exists, restart it outside its budget. Its templates and `maxRestarts` may then change too. */
  restart?: boolean;
}

export interface ScheduleOptions extends Omit<ApplyOptions, 'dryRun' | 'restart'> {
  /** Such as `0 2 * * *` or `@every 6h`. In UTC, unless it begins with `CRON_TZ=<zone>`. */
  cron: string;
}

export interface ListOptions extends Abortable {
  namespace?: string;
  /** Every namespace that the workers serve; through Temporal, every one that is open. */
  allNamespaces?: boolean;
  name?: string;
  /** As in kubectl, such as `team=vision,tier!=test`. */
  labelSelector?: string;
}

export type ReportOptions = ListOptions & Period;

export type AppliedJobSet = JobSetHandle & {
  readonly verdict: Verdict;
  /** The API server's, such as that Pod Security would refuse the pods. */
  readonly warnings: string[];
};

/** Runs JobSets: as the person in the kubeconfig, or else through Temporal alone. */
export class JobSetClient {
  readonly taskQueue: string;
  readonly #temporal: Temporal;

  private constructor(
    temporal: Temporal,
    readonly namespace: string,
  ) {
    this.taskQueue = temporal.taskQueue;
    this.#temporal = temporal;
  }

  static async connect(options: ConnectOptions = {}): Promise<JobSetClient> {
    const taskQueue = options.taskQueue || process.env.JOBSET_TASK_QUEUE || DEFAULT_TASK_QUEUE;
    const { kubeconfig, context, onOutage } = options;
    const namespace = defaultNamespace(options);
    const cluster = viaOf(options) === 'kubernetes' ? new OwnCluster({ kubeconfig, context }) : undefined;
    const temporal = options.temporal
      ? new Temporal(options.temporal, taskQueue, { onOutage, cluster })
      : await Temporal.connect(options, taskQueue, cluster);
    return new JobSetClient(temporal, namespace);
  }

  /** Creates the JobSet, or edits the one that has its name. Resolves once the cluster has accepted it. */
  async apply(manifest: JobSetInput, options: ApplyOptions = {}): Promise<AppliedJobSet> {
    const ready = prepare(manifest as JobSetManifest, {
      namespace: options.namespace,
      defaultNamespace: this.namespace,
    });
    const { verdict, warnings = [], ...identity } = await apply(this.#temporal, ready, options);
    const { namespace, name } = ready.metadata;
    return Object.assign(new JobSetHandle(this.#temporal, { namespace, name, ...identity }), { verdict, warnings });
  }

  /** Runs the manifest at the given times, each run under a name of its own and never two at once. */
  async schedule(manifest: JobSetInput, { cron, namespace, signal }: ScheduleOptions): Promise<JobSetSchedule> {
    if (!cron?.trim()) throw invalid('a schedule needs a cron expression, such as "0 2 * * *"');
    const ready = prepareSchedule(manifest as JobSetManifest, { namespace, defaultNamespace: this.namespace });
    await requireOpen(this.#temporal, ready.manifest.metadata.namespace, signal);
    await apply(this.#temporal, ready.sample, { dryRun: true, signal });
    return schedule(this.#temporal, ready.manifest, cron, signal);
  }

  /** Makes no call: whether there is such a JobSet shows at the handle's first use. */
  handle(name: string, { namespace = this.namespace }: { namespace?: string } = {}): JobSetHandle {
    return new JobSetHandle(this.#temporal, { namespace: word(namespace, 'namespace'), name: word(name, 'name') });
  }

  async *list(options: ListOptions = {}): AsyncGenerator<JobSet, void> {
    yield* list(this.#temporal, this.#selection(options), options.signal);
  }

  /** What exists, as `ADDED`, and then each change, until the loop is left or the signal aborts. */
  async *watch(options: ListOptions = {}): AsyncGenerator<JobSetChange, void> {
    const selection = this.#selection(options);
    const first = await snapshot(this.#temporal, selection, options.signal);
    for (const jobSet of first.jobSets.values()) yield { type: 'ADDED', jobSet };
    yield* changesSince(this.#temporal, selection, first, options.signal);
  }

  /** Where the time went, over all runs that Temporal still has and that the caller could describe. */
  async report(options: ReportOptions = {}): Promise<Report> {
    return report(this.#temporal, { ...options, ...this.#selection(options) });
  }

  /** Ends the calls that are under way. JobSets run on. */
  close(): Promise<void> {
    return this.#temporal.close();
  }

  #selection({ namespace = this.namespace, allNamespaces, name, labelSelector }: ListOptions): Selection {
    return {
      namespace: allNamespaces ? undefined : word(namespace, 'namespace'),
      name: name === undefined ? undefined : word(name, 'name'),
      labelSelector,
    };
  }
}

/** A name goes into workflow ids, URLs and field selectors, where other characters have a meaning. */
function word(text: string, what: string): string {
  if (typeof text === 'string' && /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/.test(text)) return text;
  throw invalid(`${quote(text)} is not a valid ${what}: it may have lower-case letters, digits, "-" and "."`);
}
