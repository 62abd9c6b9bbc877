import { workflowInfo } from '@temporalio/workflow';
import type { JobSetReport } from '../model/api/report.js';
import type { JobSetManifest } from '../model/api/types.js';
import { runJobSet } from './child.js';
import { hasText, requireInput } from './input.js';
import { SCHEDULED_SUFFIX_LENGTH } from './messages.js';

/** One run of a Schedule. It lasts as long as its JobSet, which is how the Schedule knows not to overlap it. */
export function scheduledJobSet(input: { manifest: JobSetManifest; taskQueue: string }): Promise<JobSetReport> {
  const fits = (given: unknown): boolean => hasText(given, 'taskQueue') && hasText(input.manifest?.metadata, 'name');
  requireInput(input, fits, '{ "manifest": <a JobSet with metadata.name>, "taskQueue" }');
  const { manifest, taskQueue } = input;
  // The task queue is in the input, as that of `workflowInfo()` is another when a saved history is replayed.
  const { startTime } = workflowInfo();
  // Tenths of a second in base 36 come round after seven years, and no two runs begin within one.
  const stamp = Math.floor(startTime.getTime() / 100)
    .toString(36)
    .slice(1 - SCHEDULED_SUFFIX_LENGTH);
  const name = `${manifest.metadata.name}-${stamp}`;
  return runJobSet({ ...manifest, metadata: { ...manifest.metadata, name } }, { taskQueue });
}
