/** The stages other than a recovery. Each function ends in one wait, and the main loop then calls that of the stage in force. */
import { awaitsSuspendedPods } from '../../model/policy/suspension.js';
import { isJustStarted, reconsider, recordDecision, untilChanged, untilFirstNews, wait } from './driver.js';
import { record } from './record.js';
import { createJobs, deleteOldJobs, deleteUnfinishedJobs, updateJobs } from './steps.js';
import type { Store } from './store.js';

/** Brings the Jobs in line with the spec: it creates, suspends, resumes, resizes and replaces them. */
export async function run(store: Store): Promise<void> {
  await recordDecision(store);
  if (await updateJobs(store)) reconsider(store);
  await deleteOldJobs(store);
  const created = await createJobs(store);
  // Jobs may have ended meanwhile.
  reconsider(store);
  await (created && isJustStarted(store) ? untilFirstNews(store) : wait(store));
}

export async function resume(store: Store): Promise<void> {
  await recordDecision(store);
  await awaitSuspendedPods(store);
  await run(store);
}

async function awaitSuspendedPods(store: Store): Promise<void> {
  while (awaitsSuspendedPods(store.state)) {
    await updateJobs(store, { resumes: false });
    await deleteOldJobs(store);
    await wait(store);
  }
}

/** No Job is created until someone asks for a restart, or the time is up. */
export async function hold(store: Store): Promise<void> {
  await recordDecision(store);
  await deleteOldJobs(store);
  await wait(store);
}

/** Usually the JobSet is over once its end is recorded, and `finish` follows. */
export async function end(store: Store): Promise<void> {
  await recordDecision(store);
  // The cluster does not take the end, so the workflow stops the Jobs and stays as the only record.
  await deleteUnfinishedJobs(store);
  await record(store);
  await untilChanged(store);
}
