/** Lists and watches JobSets for a client, in pieces that fit a Temporal payload. */
import type { Query } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { watch } from '../kube/watch.js';
import { API_VERSION } from '../model/api/names.js';
import type { JobSetChange, Requests, Selection } from '../model/api/requests.js';
import { jobSets } from '../model/api/resources.js';
import type { JobSet } from '../model/api/types.js';
import type { Caller } from './context.js';

const PIECE_BYTES = 400_000;
const WATCH_SECONDS = 15;
/** Changes come in bursts, and each answer costs a workflow. */
const GATHER_MS = 200;

/** Where a listing stands: the versions of the namespaces that are done, and the place in the next one. */
interface Bookmark {
  versions: string[];
  next?: string;
}

export function trimmed({ metadata: { managedFields, ...metadata }, spec, status }: JobSet): JobSet {
  return { apiVersion: API_VERSION, kind: 'JobSet', metadata, spec, status };
}

function namespacesOf({ settings }: Caller, { namespace }: Selection): (string | undefined)[] {
  return namespace === undefined ? (settings.namespaces ?? [undefined]) : [namespace];
}

function selectorsOf({ name, labelSelector }: Selection): Query {
  const fieldSelector = name === undefined ? undefined : `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
  return { labelSelector, fieldSelector };
}

export async function listJobSets(task: Caller, input: Requests['list']['input']): Promise<Requests['list']['output']> {
  const namespaces = namespacesOf(task, input);
  const bookmark: Bookmark = input.next ? (JSON.parse(input.next) as Bookmark) : { versions: [] };
  const items: JobSet[] = [];
  let bytes = 0;
  let limit = 200;
  while (bookmark.versions.length < namespaces.length) {
    const namespace = namespaces[bookmark.versions.length];
    const query = { ...selectorsOf(input), limit, continue: bookmark.next };
    const page = await task.kube.page(jobSets, { namespace }, { ...task.call, query });
    const found = page.items.map(trimmed);
    const size = JSON.stringify(found).length;
    if (bytes + size > PIECE_BYTES && items.length > 0) return { items, next: JSON.stringify(bookmark) };
    if (size > PIECE_BYTES && found.length > 1) {
      limit = Math.ceil(found.length / 4);
      continue;
    }
    items.push(...found);
    bytes += size;
    bookmark.next = page.metadata.continue || undefined;
    if (!bookmark.next) bookmark.versions.push(page.metadata.resourceVersion);
  }
  return { items, cursor: bookmark.versions.join() };
}

export async function watchJobSets(
  task: Caller,
  input: Requests['watch']['input'],
): Promise<Requests['watch']['output']> {
  const namespaces = namespacesOf(task, input);
  const versions = input.cursor.split(',');
  const changes: JobSetChange[] = [];
  const enough = new AbortController();
  const signal = AbortSignal.any([enough.signal, ...(task.call.signal ? [task.call.signal] : [])]);
  let bytes = 0;

  const gather = async (namespace: string | undefined, i: number): Promise<void> => {
    const options = { query: selectorsOf(input), signal, seconds: WATCH_SECONDS };
    for await (const { type, object } of watch(task.kube, jobSets, { namespace }, versions[i] ?? '', options)) {
      if (bytes > PIECE_BYTES) return;
      versions[i] = object.metadata.resourceVersion;
      if (type === 'BOOKMARK') continue;
      if (changes.length === 0) setTimeout(() => enough.abort(), GATHER_MS);
      changes.push({ type, jobSet: trimmed(object) });
      bytes += JSON.stringify(object).length;
    }
  };
  try {
    await Promise.all(namespaces.map(gather));
  } catch (error) {
    if (hasCode(error, 410)) return { changes: [], cursor: input.cursor, expired: true };
    if (changes.length === 0) throw error;
  } finally {
    enough.abort();
  }
  return { changes: [...changes], cursor: versions.join() };
}
