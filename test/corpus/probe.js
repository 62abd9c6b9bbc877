// Joins a release's workflow bundle, and tells after each activation what its queries would answer.
import { proxySinks, workflowInfo } from '@temporalio/workflow';

const { probe } = proxySinks();
const ask = (query, ...input) => globalThis.__TEMPORAL_ACTIVATOR__.queryHandlers.get(query)?.handler(...input);

function concludeActivation(input, next) {
  const report = ask('status');
  const logs = (ask('logs')?.attempts ?? []).map((attempt) => ({ attempt, logs: ask('logs', attempt).logs }));
  if (report?.uid) probe.tell(workflowInfo().historyLength, JSON.stringify({ attempts: report.attempts, logs }));
  return next(input);
}

function execute(input, next) {
  probe.begin();
  return next(input);
}

export const interceptors = () => ({ inbound: [{ execute }], internals: [{ concludeActivation }] });
