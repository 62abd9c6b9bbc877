/** Recurring JobSets, as Temporal Schedules. */
import { type Client, ScheduleAlreadyRunning, type ScheduleOptions } from '@temporalio/client';
import { workflowId } from '../model/api/names.js';
import type { JobSetName } from '../model/api/types.js';
import { quote } from '../model/validation/problems.js';
import { Grpc, hasGrpcCode } from '../temporal/errors.js';
import { SCHEDULED_WORKFLOW } from '../workflows/messages.js';
import { invalid } from './errors.js';
import type { NamedManifest } from './prepare.js';
import { type Temporal } from './temporal.js';

export interface JobSetSchedule extends JobSetName {
  /** What `temporal schedule` and Temporal's UI know it by. */
  scheduleId: string;
  verdict: 'created' | 'configured';
}

export async function schedule(
  temporal: Temporal,
  manifest: NamedManifest,
  cron: string,
  signal?: AbortSignal,
): Promise<JobSetSchedule> {
  const { namespace, name } = manifest.metadata;
  const scheduleId = workflowId(temporal.taskQueue, namespace, name);
  const wanted = {
    spec: { cronExpressions: [cron] },
    action: {
      type: 'startWorkflow',
      workflowType: SCHEDULED_WORKFLOW,
      // Temporal appends the time. The slash keeps the result apart from the id of any JobSet.
      workflowId: `${scheduleId}/run`,
      taskQueue: temporal.taskQueue,
      args: [{ manifest, taskQueue: temporal.taskQueue }],
    },
  } satisfies Partial<ScheduleOptions>;
  const createOrUpdate = async (client: Client): Promise<JobSetSchedule['verdict']> => {
    try {
      await client.schedule.create({ scheduleId, ...wanted, policies: { overlap: 'SKIP' } });
      return 'created';
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      // What was set in Temporal since, such as a pause, stays.
      await client.schedule.getHandle(scheduleId).update((earlier) => ({ ...earlier, ...wanted }));
      return 'configured';
    }
  };
  try {
    return { namespace, name, scheduleId, verdict: await temporal.call(createOrUpdate, { signal }) };
  } catch (error) {
    // The SDK turns Temporal's verdict on the expression into a TypeError, but only that of a create.
    if (!(error instanceof TypeError) && !hasGrpcCode(error, Grpc.invalidArgument)) throw error;
    throw invalid(`cannot schedule by ${quote(cron)}: ${(error as Error).message}`);
  }
}
