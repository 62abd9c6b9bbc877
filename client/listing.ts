/** Lists and watches JobSet objects. */
import type { JobSetChange, Selection } from '../model/api/requests.js';
import type { JobSet } from '../model/api/types.js';
import { request } from './request.js';
import type { Temporal } from './temporal.js';

/** Each request is a workflow, so a stream of changes is fetched in batches no closer than this. */
const WATCH_SPACING_MS = 500;

/** Returns the cursor from which to watch. */
export async function* list(
  temporal: Temporal,
  selection: Selection,
  signal?: AbortSignal,
): AsyncGenerator<JobSet, string> {
  for (let next: string | undefined; ;) {
    const page = await request(temporal, 'list', { ...selection, next }, signal);
    yield* page.items;
    if (!page.next) return page.cursor ?? '';
    next = page.next;
  }
}

export interface Snapshot {
  /** By UID. */
  jobSets: Map<string, JobSet>;
  cursor: string;
}

export async function snapshot(temporal: Temporal, selection: Selection, signal?: AbortSignal): Promise<Snapshot> {
  const jobSets = new Map<string, JobSet>();
  for (const items = list(temporal, selection, signal); ;) {
    const item = await items.next();
    if (item.done) return { jobSets, cursor: item.value };
    jobSets.set(item.value.metadata.uid, item.value);
  }
}

/** Every change after the snapshot, for ever. */
export async function* changesSince(
  temporal: Temporal,
  selection: Selection,
  { jobSets, cursor }: Snapshot,
  signal?: AbortSignal,
): AsyncGenerator<JobSetChange> {
  const known = new Map(jobSets);
  const fetch = async (): Promise<{ changes: JobSetChange[]; cursor: string }> => {
    const batch = await request(temporal, 'watch', { ...selection, cursor }, signal);
    if (!batch.expired) return batch;
    const now = await snapshot(temporal, selection, signal);
    return { changes: differences(known, now.jobSets), cursor: now.cursor };
  };
  for (;;) {
    const askedAt = performance.now();
    const batch = await temporal.patiently(fetch, signal);
    for (const change of batch.changes) {
      if (change.type === 'DELETED') known.delete(change.jobSet.metadata.uid);
      else known.set(change.jobSet.metadata.uid, change.jobSet);
      yield change;
    }
    cursor = batch.cursor;
    await temporal.sleep(Math.max(0, askedAt + WATCH_SPACING_MS - performance.now()), signal);
  }
}

/** Deletions come first, as a name may have been used again. */
export function differences(before: Map<string, JobSet>, after: Map<string, JobSet>): JobSetChange[] {
  const changes: JobSetChange[] = [];
  for (const [uid, jobSet] of before) if (!after.has(uid)) changes.push({ type: 'DELETED', jobSet });
  for (const [uid, jobSet] of after) {
    const version = before.get(uid)?.metadata.resourceVersion;
    if (version !== jobSet.metadata.resourceVersion) changes.push({ type: version ? 'MODIFIED' : 'ADDED', jobSet });
  }
  return changes;
}
