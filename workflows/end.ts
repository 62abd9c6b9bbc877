import { proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { JobSetReport } from '../model/api/report.js';
import type { Answer, Requests } from '../model/api/requests.js';
import { runUntilDone } from './activities.js';
import { hasText, requireInput } from './input.js';
import { refusalFailure } from './job-set/admit.js';
import { failureOf } from './job-set/finish.js';
import type { EndInput } from './messages.js';

/** Its retries are the polling, and add nothing to the history. */
const { readEnd } = proxyActivities<Activities>({
  summary: 'wait for the JobSet',
  startToCloseTimeout: '1m',
  retry: { initialInterval: '500ms', backoffCoefficient: 1.2, maximumInterval: '30s' },
});

/** For a workflow that needs the end of a JobSet which is not its child. */
export async function jobSetEnd(input: EndInput): Promise<JobSetReport | null> {
  requireInput(input, (given) => hasText(given, 'namespace', 'name'), '{ "namespace", "name" }');
  const target = { namespace: input.namespace, name: input.name };
  const found = (await runUntilDone('answer', 'find the JobSet', { kind: 'get', input: target })) as Answer<
    Requests['get']['output']
  >;
  if (found.refusal?.kind === 'notFound') return null;
  if (found.refusal) throw refusalFailure(found.refusal);

  const ref = { ...target, uid: found.output.report.uid };
  if (input.delete === true) {
    const request = { kind: 'delete', input: { ...ref, cascade: 'foreground' } } as const;
    const { refusal } = await runUntilDone('answer', 'delete the JobSet', request);
    if (refusal && refusal.kind !== 'notFound') throw refusalFailure(refusal);
    return readEnd({ ...ref, untilGone: true });
  }
  const report = (await readEnd(ref)) ?? { ...found.output.report, state: 'Deleted' };
  if (report.state === 'Failed') throw failureOf(report, found.output.encrypted ?? false);
  return report;
}
