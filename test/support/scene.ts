/** One test's namespace: what the test can do there, and the judgement that follows it. */
import { join } from 'node:path';
import { unless } from '../../kube/errors.js';
import { API_VERSION, OPEN_LABEL, workflowId } from '../../model/api/names.js';
import { jobs, jobSets, namespaces, pods } from '../../model/api/resources.js';
import type { JobSetManifest } from '../../model/api/types.js';
import { Admin } from './admin.js';
import { asText, failedTasks, historiesOf, type RecordedRun, timesSignalled } from './histories.js';
import { prefixed, SANDBOX } from './manifests.js';
import { isTracked } from './objects.js';
import { type ProgramOptions, runJobset, runProgram } from './programs.js';
import { type Breach, checkPromises } from './promises/checker.js';
import type { Harm } from './promises/world.js';
import { type Door, Run } from './run.js';
import type { Site } from './site.js';
import { Stream, transcript } from './stream.js';

const serviceAccounts = { apiVersion: 'v1', plural: 'serviceaccounts' };

/** Its functions are bound, so that a test can take them apart: `async ({ submit, kubectl }) => ...`. */
export class Scene {
  /** The door that `submit` uses unless told otherwise. */
  door: Door = 'kubectl';
  /** The workflows' histories, once the test has been judged. */
  judgedRuns: RecordedRun[] = [];
  /** What the test was told of a refusal, where the JobSet itself could not say it. */
  readonly told: string[] = [];
  /** A test that makes pods hang adds `NoProgress`, and one that takes a node down `NodeLost`. */
  readonly harms: Harm[] = [];
  /** A run whose tasks the test has made fail. */
  wedgedRun?: string;
  /** False once the namespace has been open, or served by a release that seals nothing. */
  isSealed: boolean;
  private readonly manualRestarts: Record<string, number> = {};

  private constructor(
    readonly site: Site,
    readonly namespace: string,
    readonly kube: Admin,
    readonly stream: Stream,
    public closed: boolean,
  ) {
    this.isSealed = closed;
  }

  static async open(site: Site, namespace: string, closed = false) {
    const kube = new Admin({ kubeconfig: site.info.kubeconfig });
    const annotations = prefixed(SANDBOX, { 'run-for': 'forever' });
    const labels = closed ? {} : { [OPEN_LABEL]: site.taskQueue };
    await kube.create(namespaces, {}, { metadata: { name: namespace, labels, annotations } });
    // Its controller would get to it too, but a pod that comes first is refused and costs its Job a backoff.
    await unless([409], kube.create(serviceAccounts, { namespace }, { metadata: { name: 'default' } }));
    return new Scene(site, namespace, kube, await Stream.open(kube, namespace), closed);
  }

  /** The library: through Temporal if the namespace is open to that, and else with the admin's kubeconfig. */
  get client() {
    return this.closed ? this.site.admin : this.site.client;
  }

  /** Opens the namespace to Temporal, or closes it. */
  setOpen = async (open: boolean) => {
    const labels = { [OPEN_LABEL]: open ? this.site.taskQueue : null };
    await this.kube.patch(namespaces, { name: this.namespace }, 'merge', { metadata: { labels } });
    this.closed = !open;
    this.isSealed &&= !open;
  };

  /** Creates the JobSet in this namespace. Throws the library's error or the API server's if it is refused. */
  submit = async (manifest: JobSetManifest, door = this.door) => {
    const placed = this.place(manifest);
    if (door === 'client') {
      const { name, uid } = await this.apply(placed, Date.now() + this.stream.patienceMs);
      return this.follow(name, { door, uid });
    }
    const { metadata } = await this.kube.create(jobSets, { namespace: this.namespace }, placed);
    return this.follow(metadata.name, { door, uid: metadata.uid });
  };

  /** A test that holds the worker up may have more patience than the library, which then advises applying again. */
  private async apply(manifest: JobSetManifest, giveUpAt: number) {
    for (;;) {
      try {
        return await this.client.apply(manifest);
      } catch (error: any) {
        if (!error.message.includes('applying again is safe') || Date.now() > giveUpAt) throw error;
      }
    }
  }

  /** The run of a JobSet that was created in some other way, once it exists. */
  follow = async (name: string, { door = this.door, uid }: { door?: Door; uid?: string } = {}) => {
    const named = () => this.stream.changes.findLast((c) => c.kind === 'JobSet' && c.object.metadata.name === name);
    const { object } = await this.until(`JobSet ${name} exists`, () => (uid ? this.stream.last(uid) : named()));
    return new Run(this, name, object.metadata.uid, door);
  };

  place = (manifest: JobSetManifest) => ({
    ...manifest,
    metadata: { ...manifest.metadata, namespace: this.namespace },
  });

  until = <T>(what: string, check: () => T | Promise<T>, patienceMs?: number) =>
    this.stream.until(what, check, patienceMs);

  /** Sets how this namespace's pods behave unless they say otherwise, such as `{ 'run-for': '0s' }`. */
  simulate = (defaults: Record<string, unknown>) =>
    this.kube.patch(namespaces, { name: this.namespace }, 'merge', {
      metadata: { annotations: prefixed(SANDBOX, defaults) },
    });

  /** The real kubectl, in this namespace. Gives its output, and throws if it fails. */
  kubectl = async (args: string[], options?: ProgramOptions) => {
    if (args.includes('delete')) this.kube.deleted.push('*');
    const all = ['--namespace', this.namespace, '--cache-dir', this.site.folder, ...args];
    const { code, stdout, stderr } = await runProgram(
      join(this.site.info.bin, 'kubectl'),
      all,
      this.connected(options),
    );
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')} exited with ${code}: ${stderr}`);
    return stdout;
  };

  /** The built command, pointed at this site. Pass `-n` yourself. Gives `{ code, stdout, stderr }`. */
  jobset = (args: string[], options?: ProgramOptions) => runJobset(args, this.connected(options));

  /** Every run of the workflows of this namespace's JobSets. */
  histories = () => historiesOf(this.site.temporal, this.jobSetNames.map(this.workflowId));

  workflowId = (name: string) => workflowId(this.site.taskQueue, this.namespace, name);

  /** The promises that are broken as things stand. */
  breaches = (): Breach[] => {
    const { proxy, workers, options } = this.site;
    const here = ({ namespace }: { namespace?: string }) => namespace === this.namespace;
    const deletes = proxy?.writes.filter((call) => here(call) && call.kind.startsWith('delete')) ?? [];
    return checkPromises(this.stream.changes, {
      holds: [...(proxy?.holds.filter(here) ?? []), ...workers.flatMap((worker) => worker.holds)],
      refusals: proxy?.refusals.filter(here),
      told: this.told,
      harms: this.harms,
      manualRestarts: this.manualRestarts,
      deletedByTest: this.kube.deleted,
      defaults: options.defaults,
      unfencedDeletes: deletes.filter((call) => !call.body?.preconditions?.uid).map((call) => call.path),
    });
  };

  async play<T>(body: (scene: Scene) => Promise<T>) {
    try {
      const result = await body(this);
      await this.judge();
      return result;
    } catch (error: any) {
      const report = this.report();
      // Jest prints an assertion's own copy of the message, and any other error's stack.
      if (error.matcherResult) error.matcherResult.message += report;
      error.stack = String(error.stack).replace(error.message, () => error.message + report);
      error.message += report;
      throw error;
    } finally {
      await this.close();
    }
  }

  /** Deleting what is left is part of every test: it must create nothing, and strand no finalizer. */
  private async judge() {
    await this.settle();
    const path = `/apis/${API_VERSION}/namespaces/${this.namespace}/jobsets`;
    await this.kube.request('DELETE', path, { propagationPolicy: 'Background' });
    await this.settle();
    const runs = (this.judgedRuns = await this.histories());
    for (const name of this.jobSetNames) {
      this.manualRestarts[name] = timesSignalled(runs, this.workflowId(name), 'restart');
    }
    const broken = this.breaches().map(
      (b) => `promise ${b.promise} is broken at ${b.version ?? 'the end'}: ${b.message}`,
    );
    const problems = [...broken, ...failedTasks(runs.filter(({ runId }) => runId !== this.wedgedRun))];
    // The image of every test's manifest, and how a kept log begins.
    const leak = this.isSealed && /.{0,200}(busybox|H4sIAAAA)/.exec(asText(runs));
    if (leak) problems.push(`the namespace is closed, but Temporal has this in the clear: ${leak[0]}`);
    if (problems.length > 0) throw new Error(problems.join('\n'));
  }

  private async settle() {
    await this.stream.catchUp();
    const owed = () => this.breaches().filter((breach) => breach.version === undefined);
    await this.until('nothing is owed', () => owed().length === 0).catch(() => {
      throw new Error(
        owed()
          .map((b) => `promise ${b.promise} is broken: ${b.message}`)
          .join('\n'),
      );
    });
  }

  async close() {
    const { kube, namespace } = this;
    try {
      // The namespace stays, since deleting one takes the control plane more requests than most tests do.
      for (const { apiVersion, plural } of [jobSets, jobs, pods]) {
        const path = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${plural}`;
        await unless(
          [404, 409],
          kube.request('DELETE', path, { propagationPolicy: 'Background', gracePeriodSeconds: 0 }),
        );
      }
      // Only a failed test leaves any, and the workers may be gone before they get to them.
      for (const { metadata } of this.stream.existing('Job').filter(isTracked)) {
        const patch = { metadata: { finalizers: null } };
        await unless([404], kube.patch(jobs, { namespace, name: metadata.name }, 'merge', patch));
      }
    } finally {
      this.stream.close();
      kube.close();
    }
  }

  private get jobSetNames() {
    return [
      ...new Set<string>(this.stream.changes.filter((c) => c.kind === 'JobSet').map((c) => c.object.metadata.name)),
    ];
  }

  private connected(options: ProgramOptions = {}) {
    return { ...options, env: { ...this.site.env, ...options.env } };
  }

  private report() {
    const statuses = this.stream
      .existing('JobSet')
      .map(({ metadata, status }) => `${this.workflowId(metadata.name)}: ${JSON.stringify(status)}`);
    const isRelevant = (line: string) =>
      new RegExp(`${this.namespace}\\b`).test(line) || !line.includes(`${this.site.taskQueue}-`);
    const logs = this.site.workers
      .slice(-3)
      .flatMap(({ name, alive, log }) => [
        `Worker ${name}${alive ? '' : ' (ended)'}:`,
        ...log.filter(isRelevant).slice(-12).map(brief),
      ]);
    const lines = transcript(this.stream.changes).slice(-Number(process.env.JOBSET_TEST_LINES ?? 50));
    return ['', '', ...statuses, `The stream of ${this.namespace}:`, ...lines, ...logs, ''].join('\n');
  }
}

/** The SDK's own lines carry dozens of measurements. */
const brief = (line: string) => line.replace(/"(payload\w+|sdkComponent|target)":("[^"]*"|\d+),/g, '').slice(0, 600);
