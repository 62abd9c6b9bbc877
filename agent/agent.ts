/** `jobset agent`: the pod's side of upstream's protocol for restarts in place. See docs/in-place.md. */
import { existsSync, readFileSync } from 'node:fs';
import type { Pod } from '../model/api/kubernetes.js';
import {
  EXIT_ANNOTATION,
  IN_PLACE_ATTEMPT_ANNOTATION,
  IN_PLACE_DISABLED_ANNOTATION,
  Label,
} from '../model/api/names.js';
import type { JobSet } from '../model/api/types.js';
import { formatExit, STARTING_IN_PLACE } from '../model/pods/agent-annotations.js';
import { isFatalExit } from '../model/policy/fatal-exit.js';
import { SetupError } from '../model/setup-error.js';
import { type StoredLedger, storedLedger } from '../model/state/annotation.js';
import { END_OF_STACKS, STACK_LINE } from '../model/verdict/stacks.js';
import { Cluster, type Place } from './cluster.js';
import { Stacks } from './stacks.js';
import { exitCodeOf, Workload } from './workload.js';
import { DISRUPTIONS } from '../model/api/unattended.js';

const NAMESPACE_FILE = '/var/run/secrets/kubernetes.io/serviceaccount/namespace';
const STOPS = ['SIGTERM', 'SIGINT'] as const;
const OTHER_SIGNALS = ['SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;

/** That of a container runtime which cannot start a container. */
export const AGENT_FAILED = 128;

const say = (line: string): void => console.error(`jobset agent: ${line}`);
const currentOf = ({ status }: JobSet): number => status?.currentInPlaceRestartAttempt ?? -1;
const previousOf = ({ status }: JobSet): number => status?.previousInPlaceRestartAttempt ?? -1;
const isOff = ({ metadata, spec }: JobSet): boolean =>
  spec.failurePolicy?.restartStrategy !== 'InPlaceRestart' ||
  IN_PLACE_DISABLED_ANNOTATION in (metadata.annotations ?? {});

/** The failure that has been decided on since `before`, if any. */
function failureSince(before: JobSet, after: JobSet): StoredLedger['lastFailure'] {
  const [was, is] = [before, after].map(storedLedger);
  const place = (ledger: typeof is): string =>
    [ledger?.restarts, ledger?.round, ledger?.inPlace?.restarts ?? 0, ledger?.end?.state].join();
  return place(is) === place(was) ? undefined : is?.lastFailure;
}

function endsForHang(before: JobSet, after: JobSet): boolean {
  const { reason, kind } = failureSince(before, after) ?? {};
  return reason === 'NoProgress' && kind === undefined;
}

function placeOf({ JOBSET_NAME: jobSet, POD_NAME: pod, POD_NAMESPACE }: NodeJS.ProcessEnv): Place {
  if (!jobSet || !pod) throw new SetupError('JOBSET_NAME and POD_NAME must be set, as `jobset apply --agent` does');
  if (!POD_NAMESPACE && !existsSync(NAMESPACE_FILE)) {
    throw new SetupError('the pod has no token of a service account: turn on automountServiceAccountToken');
  }
  return { namespace: POD_NAMESPACE ?? readFileSync(NAMESPACE_FILE, 'utf8'), jobSet, pod };
}

export class Agent {
  private workload?: Workload;
  private lastExitCode?: number;
  private stopping = false;
  /** The attempt has ended for a cause that stacks add nothing to, and the ranks should save without delay. */
  private isDisrupted = false;
  private readonly cluster: Cluster;
  private readonly stacks: Stacks;
  /** Once for each start of the command. */
  private stacksLogged?: Promise<void>;

  /** `env` is for the command. `init` is the container's first process, if that is ours. */
  constructor(
    private readonly command: readonly string[],
    private readonly env: NodeJS.ProcessEnv,
    siteCustomize: string,
    private readonly init?: number,
  ) {
    this.stacks = new Stacks(siteCustomize);
    this.cluster = new Cluster(placeOf(env), (why) => {
      // A command that runs has no need of the API server.
      if (this.workload) return;
      say(`giving up: ${why}`);
      process.exit(AGENT_FAILED);
    });
    for (const name of OTHER_SIGNALS) process.on(name, () => this.workload?.signal(name));
    for (const name of STOPS) process.on(name, () => this.stop(name));
  }

  /** Gives the exit code for the container. */
  async run(): Promise<number> {
    for (let exit: string | null = null; ;) {
      const known = await this.cluster.until(() => true);
      if (isOff(known)) return this.start(known, {}).exited;
      const attempt = Math.max(currentOf(known), previousOf(known)) + 1;
      const pod = await this.cluster.annotate({
        [IN_PLACE_ATTEMPT_ANNOTATION]: String(attempt),
        [EXIT_ANNOTATION]: exit,
      });
      const isPast = (jobSet: JobSet): boolean => previousOf(jobSet) >= attempt || currentOf(jobSet) > attempt;
      const jobSet = await this.cluster.until((each) => currentOf(each) === attempt || isPast(each) || isOff(each));
      if (isPast(jobSet) || isOff(jobSet)) continue;

      // The failure is on record by now, and must not be taken for the cause of the next.
      const cleared: Promise<unknown> | null =
        exit === null ? null : this.cluster.annotate({ [EXIT_ANNOTATION]: null });
      // The status goes back when etcd is restored.
      const code = await this.runAttempt(jobSet, attempt, (each) => isPast(each) || currentOf(each) < attempt);
      if (code !== undefined && (code === 0 || this.stopping || this.isFatal(jobSet, pod, code))) return code;
      exit =
        code === undefined
          ? null
          : formatExit({ container: this.containerIn(pod), exitCode: code, at: new Date().toISOString() });
      if (code === undefined) await this.logStacks();
      if (code === undefined) await this.letSave(pod);
      await this.workload?.kill();
      this.workload = undefined;
      if (this.stopping) return code ?? exitCodeOf('SIGKILL');
      await Promise.all([cleared, code ?? this.cluster.waitForTurn()]);
    }
  }

  /** Gives the command's exit code, or undefined if the attempt is over before that. */
  private async runAttempt(
    known: JobSet,
    attempt: number,
    isOver: (jobSet: JobSet) => boolean,
  ): Promise<number | undefined> {
    if (attempt > 0) say(`${STARTING_IN_PLACE} ${attempt}`);
    const workload = this.start(known, { JOBSET_IN_PLACE_ATTEMPT: String(attempt) }, this.init);
    const done = new AbortController();
    // A command that has been told to stop is left its grace period.
    const over = this.cluster.until((jobSet) => !this.stopping && !isOff(jobSet) && isOver(jobSet), done.signal);
    this.lastExitCode = await Promise.race([
      workload.exited,
      over.then(
        () => undefined,
        () => undefined,
      ),
    ]);
    done.abort();
    return this.lastExitCode;
  }

  private start(known: JobSet, variables: NodeJS.ProcessEnv, init?: number): Workload {
    const workload = new Workload(this.command, this.stacks.enable({ ...this.env, ...variables }), init);
    [this.workload, this.stacksLogged] = [workload, undefined];
    // All agents hear of a hang at once, and before any pod is told to stop, so their stacks are of one moment.
    const ended = new AbortController();
    void workload.exited.then(() => ended.abort());
    this.cluster
      .until((jobSet) => endsForHang(known, jobSet), ended.signal)
      .then(
        () => this.logStacks(),
        () => undefined,
      );
    this.isDisrupted = false;
    this.cluster
      .until((jobSet) => DISRUPTIONS.includes(failureSince(known, jobSet)?.reason ?? ''), ended.signal)
      .then(
        () => (this.isDisrupted = true),
        () => undefined,
      );
    return workload;
  }

  /** Under `unattended` the ranks get what a deletion of the pod would give them, unless they hang. */
  private async letSave({ spec }: Pod): Promise<void> {
    const jobSet = await this.cluster.until(() => true);
    const { options, lastFailure } = storedLedger(jobSet) ?? {};
    if (!options?.unattended || lastFailure?.reason === 'NoProgress') return;
    await this.workload?.stop('SIGTERM', AbortSignal.timeout(1000 * (spec.terminationGracePeriodSeconds ?? 0)));
  }

  private logStacks(): Promise<void> {
    return (this.stacksLogged ??= this.stacks.gather(this.workload?.processes() ?? []).then((all) => {
      console.error([...all.map((stack) => STACK_LINE + JSON.stringify(stack)), END_OF_STACKS].join('\n'));
    }));
  }

  private containerIn(pod: Pod): string {
    return this.env.JOBSET_CONTAINER ?? pod.spec.containers[0]?.name ?? '';
  }

  private isFatal({ spec }: JobSet, pod: Pod, code: number): boolean {
    const role = spec.replicatedJobs?.find(({ name }) => name === pod.metadata.labels?.[Label.role]);
    return isFatalExit(role?.template.spec.podFailurePolicy, this.containerIn(pod), code);
  }

  private stop(signal: NodeJS.Signals): void {
    this.stopping = true;
    if (!this.workload) process.exit(this.lastExitCode ?? exitCodeOf(signal));
    void (this.isDisrupted ? Promise.resolve() : this.logStacks()).finally(() => this.workload?.stop(signal));
  }
}
