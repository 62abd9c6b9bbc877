/** Follows the warning Events of a namespace, but only while some JobSet there has a wait that they may explain. */
import { follow } from '../kube/watch.js';
import type { Event } from '../model/api/kubernetes.js';
import { events } from '../model/api/resources.js';
import type { JobSetRef } from '../model/api/types.js';
import { warningIn } from '../model/pods/waits.js';
import type { Cause } from '../model/schemas.js';
import { explanationOf, type Watch } from './context.js';

export interface NamespaceWarnings {
  /** By the UID of the object that each is about. */
  latest: Map<string, { event: string; time: string; warning: Cause }>;
  /** Why there are none. */
  failure?: string;
}

export class Warnings {
  private readonly followed = new Map<string, NamespaceWarnings & { users: Map<string, JobSetRef>; stop(): void }>();

  constructor(
    private readonly watch: Watch,
    private readonly changed: (jobSet: JobSetRef) => void,
  ) {
    watch.signal.addEventListener('abort', () => this.followed.forEach((each) => each.stop()));
  }

  use(ref: JobSetRef): NamespaceWarnings {
    const entry = this.followed.get(ref.namespace) ?? this.start(ref.namespace);
    entry.users.set(ref.uid, ref);
    return entry;
  }

  leave({ namespace, uid }: JobSetRef): void {
    const entry = this.followed.get(namespace);
    if (!entry?.users.delete(uid) || entry.users.size > 0) return;
    entry.stop();
    this.followed.delete(namespace);
  }

  private start(namespace: string): NamespaceWarnings & { users: Map<string, JobSetRef> } {
    const done = new AbortController();
    const known: NamespaceWarnings = { latest: new Map() };
    const entry = Object.assign(known, { users: new Map<string, JobSetRef>(), stop: () => done.abort() });
    const tell = (): void => entry.users.forEach((ref) => this.changed(ref));
    const keep = (event: Event) => ({
      about: event.involvedObject.uid ?? '',
      event: event.metadata.uid,
      time: event.lastTimestamp ?? '',
      warning: warningIn(event),
    });
    const see = ({ about, event, time, warning }: ReturnType<typeof keep>, deleted: boolean): void => {
      const held = known.latest.get(about);
      if (deleted && held?.event === event) known.latest.delete(about);
      if (!deleted && warning && time >= (held?.time ?? '')) known.latest.set(about, { event, time, warning });
    };
    const follower = {
      keep,
      listed(all: ReturnType<typeof keep>[]) {
        known.latest.clear();
        known.failure = undefined;
        for (const each of all) see(each, false);
        tell();
      },
      changed(event: ReturnType<typeof keep>, deleted: boolean) {
        see(event, deleted);
        if (event.warning) tell();
      },
      failed(error: Error) {
        known.failure = explanationOf(error);
        tell();
      },
    };
    const options = { query: { fieldSelector: 'type=Warning' }, signal: done.signal, dispensable: true };
    void follow(this.watch.kube, events, { namespace }, follower, options);
    this.followed.set(namespace, entry);
    return entry;
  }
}
