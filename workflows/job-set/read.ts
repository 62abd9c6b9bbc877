/** Live reads of the JobSet and its Jobs, for when news may have been missed. */
import { condition } from '@temporalio/workflow';
import { adoptEdits, lacksSpec } from '../../model/state/desired.js';
import type { JobView } from '../../model/state/job-view.js';
import { observe, observeListing, withObserved } from '../../model/state/observed.js';
import { lastingRefusal } from '../../model/state/retries.js';
import { isDismissed, lastReadFailed } from '../../model/state/state.js';
import type { Obstacle } from '../../model/state/steps.js';
import { observeRead } from '../../model/state/take-up.js';
import { obstacleOf, runLocally } from '../activities.js';
import { tryStep } from './perform.js';
import type { Store } from './store.js';

const NEWS_MS = 500;

/** Where reads are refused for good, the workflow goes by its news until one succeeds. */
export async function readCluster(store: Store): Promise<void> {
  const before = store.state.observed.jobs;
  await tryStep(store, 'read', async () => {
    let obstacle: Obstacle | undefined;
    const failed = (error: unknown): void => void (obstacle ??= obstacleOf(error));
    store.update((state) => withObserved(state, { stale: false }));
    await readJobSet(store, { withJobs: true }).catch(failed);
    if (!isDismissed(store.state)) await readJobs(store).catch(failed);
    return { obstacles: obstacle && [obstacle] };
  });
  if (lastReadFailed(store.state))
    store.update((state) => withObserved(state, { stale: !lastingRefusal(state, 'read') }));
  // A Job does not show that its pod exited with 0 only because it was told to stop. The news of that may be on its way.
  const isFreshSuccess = ([key, { uid, succeeded }]: [string, JobView]): unknown =>
    succeeded && before.get(key)?.uid === uid && !before.get(key)?.succeeded;
  if ([...store.state.observed.jobs].some(isFreshSuccess)) await condition(() => false, NEWS_MS);
}

/** News leaves out the templates, so an edit of those takes a read. */
export async function readEdits(store: Store): Promise<void> {
  while (lacksSpec(store.state)) {
    if (!(await tryStep(store, 'spec', () => readJobSet(store, { withJobs: false }).then(() => ({}))))) return;
  }
  store.update(adoptEdits);
}

async function readJobSet(store: Store, { withJobs }: { withJobs: boolean }): Promise<void> {
  const { ref, observed } = store.state;
  const found = await runLocally('readJobSet', 'read the JobSet', ref);
  store.observe((state, now) => observeRead(state, { before: observed.view, found, withJobs }, now));
}

async function readJobs(store: Store): Promise<void> {
  const { ref, observed } = store.state;
  const listed: JobView[] = [];
  for (let next: string | undefined; ;) {
    const page = await runLocally('readJobs', 'read the Jobs', { ...ref, next });
    next = page?.next;
    if (!page) continue;
    listed.push(...page.jobs);
    store.observe((state, now) => observe(state, { jobs: page.jobs }, now));
    const listing = { before: observed.jobs, listed, version: page.version };
    if (!next) return store.observe((state, now) => observeListing(state, listing, now));
  }
}
