/** Copies what each run holds against nodes into the record that all runs share. */
import { changeNodeRecord } from '../activities/node-record.js';
import type { JobSetRef } from '../model/api/types.js';
import { same } from '../model/digest.js';
import { withEvidenceOf } from '../model/policy/shared-nodes.js';
import type { CachedJobSet } from './cache.js';
import type { Watch } from './context.js';
import { WorkQueue } from './work-queue.js';

type Unshared = Readonly<{ ref: JobSetRef; blame: CachedJobSet['blame'] }>;

/** A refusal lasts until someone mends the RBAC. */
const RETRY_MS = 30_000;

export class SharedNodes {
  /** A JobSet may be deleted before its turn. */
  private readonly unshared = new Map<string, Unshared>();
  private readonly queue: WorkQueue<null>;

  constructor(private readonly watch: Watch) {
    this.queue = new WorkQueue(
      () => this.share(),
      () => undefined,
      watch.signal,
    );
  }

  see(before: CachedJobSet | undefined, { ref, view, blame }: CachedJobSet): void {
    if (view.foreign || same(before?.blame?.badNodes, blame?.badNodes)) return;
    this.unshared.set(ref.uid, { ref, blame });
    this.queue.add('all', null);
  }

  private async share(): Promise<void> {
    const { kube, settings, signal, log } = this.watch;
    const all = [...this.unshared.values()];
    try {
      await changeNodeRecord({ ...settings, kube, call: { signal } }, (record) =>
        all.reduce((changed, { ref, blame = {} }) => withEvidenceOf(changed, ref, blame, Date.now()), record),
      );
      for (const each of all) if (this.unshared.get(each.ref.uid) === each) this.unshared.delete(each.ref.uid);
    } catch (error) {
      if (!signal.aborted) log.warn({ error: (error as Error).message }, 'cannot share the evidence against nodes');
      this.queue.add('all', null, RETRY_MS);
    }
  }
}
