/** The pods that a restart waits for. */
import { orNothing } from '../kube/errors.js';
import type { Pod } from '../model/api/kubernetes.js';
import { JOB_UID_LABEL, Label } from '../model/api/names.js';
import { pods } from '../model/api/resources.js';
import type { JobSetRef } from '../model/api/types.js';
import { bystander } from '../model/pods/suspects.js';
import { ledgerOf, type StoredLedger } from '../model/state/annotation.js';
import type { Position } from '../model/state/job-view.js';
import { roleLedger } from '../model/state/ledger.js';
import type { JobPage, Preconditions, Reply } from '../model/state/replies.js';
import type { Obstacle } from '../model/state/steps.js';
import { count, listSome } from '../model/text.js';
import type { Witness } from '../model/verdict/witness.js';
import { causeFrom } from './batch.js';
import type { Task } from './context.js';
import { postEvent } from './events.js';
import { type FencedTask, withFence } from './fence.js';
import { notReadyAmong, onLostNodes } from './nodes.js';
import { listPods } from './pods.js';
import { readJobs } from './read.js';

const NAMESAKE_LOOK_MS = 2000;
const PODS_NAMED = 5;

export function positionOf({ metadata: { labels = {} } }: Pod): Position {
  return { role: labels[Label.role] ?? '', index: Number(labels[Label.jobIndex]) };
}

/** With `near`, only the metadata of the pods that have the index of one of those Jobs, which is far less to send. */
export async function podsOf({ kube, call }: Task, ref: JobSetRef, near?: Position[]): Promise<Pod[]> {
  const indexes = near ? `,${Label.jobIndex} in (${[...new Set(near.map(({ index }) => index))].join()})` : '';
  const query = { labelSelector: `${Label.jobSetName}=${ref.name}${indexes}`, limit: 2000 };
  const { items } = await kube.list(pods, ref, { ...call, query, metadataOnly: near !== undefined });
  // Early releases of upstream's controller set no UID label.
  return items.filter(({ metadata }) => (metadata.labels?.[Label.jobSetUid] ?? ref.uid) === ref.uid);
}

interface Choice {
  /** In place of the object's. */
  ledger?: StoredLedger;
  near?: Position[];
  /** The pods of the present attempt too. */
  all?: boolean;
  /** Of the present attempt, the terminating pods of these Jobs. */
  stopping?: string[];
}

/** The pods of attempts that the ledger shows to be over. */
export async function oldPods(fenced: FencedTask, { near, all, stopping = [], ...given }: Choice): Promise<Pod[]> {
  const ledger = given.ledger ?? ledgerOf(fenced.jobSet, fenced.spec);
  const isOld = (pod: Pod): boolean => {
    const { labels = {} } = pod.metadata;
    const { role, index } = positionOf(pod);
    const jobAttempt = roleLedger(ledger, role).jobRestarts?.[index] ?? 0;
    return Number(labels[Label.attempt]) < ledger.restarts || Number(labels[Label.jobAttempt]) < jobAttempt;
  };
  const isStopping = (pod: Pod): unknown => pod.metadata.deletionTimestamp && mayRunFor(stopping, pod);
  return (await podsOf(fenced, fenced.jobSet.metadata, near)).filter((pod) => all || isOld(pod) || isStopping(pod));
}

/** Whether the pod is of one of these Jobs, by UID, and may still have processes. */
export function mayRunFor(jobs: string[], { metadata, status }: Pod): boolean {
  const ended = status?.phase === 'Succeeded' || status?.phase === 'Failed';
  return !ended && jobs.includes(metadata.labels?.[JOB_UID_LABEL] ?? '');
}

/** The pod of that name in the Job with that UID, if it may still have processes. */
export async function runningPod(
  fenced: FencedTask,
  { job, pod }: { job: string; pod: string },
): Promise<Pod | undefined> {
  const selection = { namespace: fenced.owner.namespace, labelSelector: `${JOB_UID_LABEL}=${job}`, cached: true };
  return (await listPods(fenced, selection)).find((each) => each.metadata.name === pod && mayRunFor([job], each));
}

/**
 * Meets no obstacle only if no old pod is left. Forces out those whose time is up, if the JobSet opts in.
 * With `doubted`, the attempt whose failure may be a node's, it also gives those of its pods that are on a lost one.
 */
export function checkOldPods(
  task: Task,
  input: Preconditions & { all: boolean; stopping?: string[]; doubted?: number },
): Promise<Reply & { lost?: Witness[] }> {
  return withFence(task, input, async (fenced) => {
    const left = await oldPods(fenced, input);
    if (left.length === 0) return {};
    const doubted = left.filter(
      ({ metadata, status }) =>
        Number(metadata.labels?.[Label.attempt]) === input.doubted && status?.phase === 'Running',
    );
    const lost = await orNothing(
      onLostNodes(
        fenced,
        doubted.map((pod) => bystander(pod).witness),
      ),
    );
    return { obstacles: [await waitFor(fenced, left, '')], lost: lost?.length ? lost.slice(0, 1) : undefined };
  });
}

/** The barrier. The Jobs come first, since a Job that is still there can make another pod. */
export async function confirmBarrier(task: Task, input: Preconditions): Promise<Reply> {
  for (let page: JobPage | null = null; !page || page.next;) {
    page = await readJobs(task, { ...input, next: page?.next });
    if (page?.jobs.length) return { jobs: page.jobs, obstacles: [{}] };
  }
  return checkOldPods(task, { ...input, all: true });
}

/** A JobSet that was deleted in the background is gone before its pods are, and those may still write to its claims. */
export async function awaitNamesakesPods(fenced: FencedTask): Promise<Obstacle | undefined> {
  const { namespace, name, uid } = fenced.jobSet.metadata;
  const query = {
    labelSelector: `${Label.jobSetName}=${name},${Label.jobSetUid},${Label.jobSetUid}!=${uid}`,
    fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
  };
  const { items } = await fenced.kube.list(pods, { namespace }, { ...fenced.call, query });
  if (items.length === 0) return undefined;
  const obstacle = await waitFor(fenced, items, ' of an earlier JobSet of this name');
  // No news comes of another JobSet's pods.
  const inGrace = items.some(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') > Date.now());
  return inGrace ? { ...obstacle, retryBy: Date.now() + NAMESAKE_LOOK_MS } : obstacle;
}

/** It has outlasted its grace period, or was evicted for a taint. An ordinary stop costs no read of a node. */
function castsDoubtOnNode({ metadata, status }: Pod): boolean {
  const isOverdue = Date.parse(metadata.deletionTimestamp ?? '') < Date.now();
  return isOverdue || (status?.conditions?.some(({ reason }) => reason === 'DeletionByTaintManager') ?? false);
}

async function waitFor(fenced: FencedTask, left: Pod[], whose: string): Promise<Obstacle> {
  const retryBy = await forceOverduePods(fenced, fenced.jobSet.metadata, left, fenced.view.options.forceDeleteAfter);
  const inOrder = left.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const doubted = inOrder.slice(0, PODS_NAMED).flatMap((pod) => (castsDoubtOnNode(pod) && pod.spec.nodeName) || []);
  const down = await notReadyAmong(fenced, doubted);
  const names = inOrder.map(
    ({ metadata, spec: { nodeName = 'no node' } }) =>
      `${metadata.name} on ${nodeName}${down.includes(nodeName) ? ' (NotReady)' : ''}`,
  );
  const message = `${count(left.length, 'old pod')}${whose} to stop: ${listSome(names, PODS_NAMED)}`;
  return { cause: causeFrom('WaitingForPods', message), retryBy };
}

/** Gives the time at which to look again. Finalizers stay: they are other parties'. */
export async function forceOverduePods(
  task: Task,
  ref: JobSetRef,
  candidates: Pod[],
  afterMs: number | undefined,
): Promise<number | undefined> {
  if (afterMs === undefined) return undefined;
  // A pod's deletionTimestamp is the end of its grace period.
  const dueAt = ({ metadata }: Pod): number => Date.parse(metadata.deletionTimestamp ?? '') + afterMs;
  const stopping = candidates.filter(
    ({ metadata }) => metadata.deletionGracePeriodSeconds && metadata.labels?.[Label.jobSetUid],
  );
  const overdue = stopping.filter((pod) => dueAt(pod) <= Date.now());
  await Promise.all(
    overdue.map(async ({ metadata, spec }) => {
      if (!(await task.kube.delete(pods, metadata, { gracePeriodSeconds: 0 }, task.call))) return;
      const message = `deleted pod ${metadata.name} on node ${spec.nodeName} by force; its processes may still be running`;
      await postEvent(task, ref, { id: metadata.uid, type: 'Warning', reason: 'PodForceDeleted', message });
    }),
  );
  return stopping.length > 0 ? stopping.reduce((first, pod) => Math.min(first, dueAt(pod)), Infinity) : undefined;
}
