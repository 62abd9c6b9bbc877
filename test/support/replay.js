// Replays the histories on standard input against a workflow bundle, and prints the failures as JSON.
// It is a process of its own, since the SDK's runtime can be loaded only once in each.
import { json } from 'node:stream/consumers';
import proto from '@temporalio/proto';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';

const { History } = proto.temporal.api.history.v1;
const runs = (await json(process.stdin)).map((run) => ({
  ...run,
  history: History.decode(Buffer.from(run.history, 'base64')),
}));

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { forward: {} } } });
const failures = [];
let done = 0;
const options = {
  workflowBundle: { codePath: process.argv[2] },
  sinks: { build: { isAnothers: { fn: () => undefined }, isReplayed: { fn: () => undefined } } },
};
// Results come in order. They name the run that began a history, which after a Reset is another.
for await (const result of Worker.runReplayHistories(options, runs)) {
  const { workflowId, runId } = runs[done++];
  if (result.error) failures.push(`${workflowId} (run ${runId}) does not replay: ${result.error.message}`);
}
console.log(JSON.stringify(failures));
