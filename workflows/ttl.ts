import { condition, setHandler } from '@temporalio/workflow';
import type { JobSetRef } from '../model/api/types.js';
import { runUntilDone } from './activities.js';
import { hasText, requireInput } from './input.js';
import { ttlChangedSignal } from './messages.js';

/** Deletes a finished JobSet when its `ttlSecondsAfterFinished` has run out. The TTL is read afresh each time. */
export async function jobSetTtl(ref: JobSetRef): Promise<void> {
  requireInput(ref, (given) => hasText(given, 'namespace', 'name', 'uid'), '{ "namespace", "name", "uid" }');
  let changed = false;
  setHandler(ttlChangedSignal, () => void (changed = true), { description: 'Makes it read the TTL again.' });
  for (;;) {
    changed = false;
    const waitMs = await runUntilDone('expire', 'delete the JobSet if its TTL has run out', ref);
    if (waitMs !== null) await condition(() => changed, waitMs, { summary: 'wait for the TTL' });
    else if (!changed) return;
  }
}
