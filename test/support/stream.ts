/** The API server's own account of one namespace: every change of the objects that a JobSet involves. */
import { EventEmitter, once } from 'node:events';
import type { Kube } from '../../kube/client.js';
import { follow } from '../../kube/watch.js';
import { claims, jobs, jobSets, pods, services } from '../../model/api/resources.js';
import { attemptOf, awaitsCollector, isDeleting, isTracked } from './objects.js';

const KINDS = { JobSet: jobSets, Job: jobs, Pod: pods, Service: services, Claim: claims };
export type Kind = keyof typeof KINDS;

export interface Change {
  kind: Kind;
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: any;
  /** The resourceVersion. With one etcd it orders changes of different kinds too. */
  version: number;
  /** When the change was received, in milliseconds. */
  at: number;
  /** Found by listing after the watch had expired, so the steps that led to it are unknown. */
  inferred?: boolean;
}

export const PATIENCE_MS = 60_000;

export class Stream {
  /** How long a wait lasts unless it says otherwise. */
  patienceMs = PATIENCE_MS;
  private readonly received: Change[] = [];
  private readonly latest = new Map<string, Change>();
  private readonly news = new EventEmitter().setMaxListeners(0);
  private closing = new AbortController();

  private constructor(
    private readonly kube: Kube,
    readonly namespace: string,
  ) {}

  static async open(kube: Kube, namespace: string) {
    const stream = new Stream(kube, namespace);
    await Promise.all(Object.keys(KINDS).map((kind) => stream.record(kind as Kind)));
    return stream;
  }

  /** In the order in which they happened. */
  get changes(): Change[] {
    return this.received.sort((a, b) => a.version - b.version);
  }

  /** The objects of that kind that exist now. */
  existing(kind: Kind) {
    return [...this.latest.values()].filter((c) => c.kind === kind && c.type !== 'DELETED').map((c) => c.object);
  }

  last(uid: string) {
    return this.latest.get(uid);
  }

  /** Resolves with the first truthy result of `check`, which runs again after each change. */
  async until<T>(what: string, check: () => T | Promise<T>, patienceMs = this.patienceMs) {
    const deadline = Date.now() + patienceMs;
    const timeout = new Error(`timed out waiting until ${what}`);
    for (;;) {
      const seen = this.received.length;
      const result = await check();
      if (result) return result as Exclude<T, false | undefined | null>;
      if (Date.now() > deadline || this.closing.signal.aborted) throw timeout;
      // A check may also look at what is not in the stream, so it runs now and then regardless.
      if (seen === this.received.length) {
        await once(this.news, 'change', { signal: AbortSignal.timeout(500) }).catch(() => undefined);
      }
    }
  }

  /** Waits until every kind has been received up to the present, since each comes over a watch of its own. */
  async catchUp() {
    const caughtUp = async ([kind, resource]) => {
      const { items, metadata } = await this.kube.list<any>(resource, { namespace: this.namespace });
      const listed = new Set(items.map((item) => item.metadata.uid));
      const isNewer = (object) => versionOf(object) > Number(metadata.resourceVersion);
      await this.until(
        `the watch of each ${kind} has caught up`,
        () =>
          items.every((item) => (this.last(item.metadata.uid)?.version ?? 0) >= versionOf(item)) &&
          this.existing(kind).every((object) => listed.has(object.metadata.uid) || isNewer(object)),
      );
    };
    await Promise.all(Object.entries(KINDS).map(caughtUp));
  }

  /** For a restore of etcd. Gives a function that stops following, and one that goes on from this moment. */
  async mark() {
    await this.catchUp();
    const kept = [...this.changes];
    return {
      pause: () => this.close(),
      rewind: async () => {
        this.received.splice(0, Infinity, ...kept);
        this.latest.clear();
        for (const change of kept) this.latest.set(change.object.metadata.uid, change);
        this.closing = new AbortController();
        await Promise.all(Object.keys(KINDS).map((kind) => this.record(kind as Kind)));
      },
    };
  }

  close() {
    this.closing.abort();
  }

  private record(kind: Kind) {
    const add = (object, deleted: boolean, extra = {}) => {
      const type = deleted ? 'DELETED' : this.latest.has(object.metadata.uid) ? 'MODIFIED' : 'ADDED';
      const change: Change = { kind, type, object, version: versionOf(object), at: Date.now(), ...extra };
      this.received.push(change);
      this.latest.set(object.metadata.uid, change);
      this.news.emit('change');
    };
    return new Promise<void>((started) => {
      const listed = (objects) => {
        const uids = new Set(objects.map((object) => object.metadata.uid));
        for (const gone of this.existing(kind).filter((object) => !uids.has(object.metadata.uid))) {
          add(gone, true, { inferred: true, version: versionOf(gone) + 0.5 });
        }
        for (const object of objects) {
          if (this.last(object.metadata.uid)?.version !== versionOf(object)) add(object, false, { inferred: true });
        }
        started();
      };
      const { namespace, closing } = this;
      void follow<any>(this.kube, KINDS[kind], { namespace }, { listed, changed: add }, { signal: closing.signal });
    });
  }
}

const versionOf = (object) => Number(object.metadata.resourceVersion);

/** One line for each change that altered what the line shows. */
export function transcript(changes: Change[]) {
  const shown = new Map<string, string>();
  return changes.flatMap(({ kind, type, object, version, at }) => {
    const { name, uid } = object.metadata;
    const facts = [...factsOf(kind, object), isDeleting(object) && 'deleting'].filter(Boolean).join(' ');
    if (type === 'MODIFIED' && shown.get(uid) === facts) return [];
    shown.set(uid, facts);
    const time = new Date(at).toISOString().slice(11, 23);
    return [`${time} ${version} ${type.padEnd(8)} ${kind} ${name} (${uid.slice(0, 4)}) ${facts}`];
  });
}

function factsOf(kind: Kind, object) {
  const { spec, status = {} } = object;
  const conditions = (status.conditions ?? []).filter((c) => c.status === 'True').map((c) => `${c.type}:${c.reason}`);
  const counters = (from, keys) => keys.filter((key) => from[key]).map((key) => `${key}=${from[key]}`);
  const tally = ['active', 'ready', 'suspended', 'succeeded', 'failed', 'jobRestarts'];
  switch (kind) {
    case 'JobSet':
      return [
        `generation=${object.metadata.generation}`,
        spec.suspend && 'suspend',
        ...counters(status, ['restarts', 'restartsCountTowardsMax']),
        ...(status.replicatedJobsStatus ?? []).map((role) => `${role.name}[${counters(role, tally).join(' ')}]`),
        ...conditions,
      ];
    case 'Job':
      return [
        `attempt=${attemptOf(object)}`,
        spec.suspend && 'suspend',
        isTracked(object) && 'finalizer',
        awaitsCollector(object) && 'foreground',
        ...counters(status, ['ready']),
        ...conditions,
      ];
    case 'Pod':
      return [`attempt=${attemptOf(object)}`, status.phase];
    default:
      return [];
  }
}
