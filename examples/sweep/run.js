// Runs the sweep once, on a worker of its own. Ctrl-C cancels it, which stops its JobSets.
//
//   jobset sandbox                                # and paste the lines that it prints into another terminal
//   node examples/sweep/run.js 0.001 0.01 0.1 1
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client, Connection, WorkflowFailedError } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { JobSetClient } from 'temporal-jobset';

const rates = process.argv.slice(2).map(Number);
if (rates.length === 0 || !rates.every((rate) => rate > 0)) {
  console.error('give the learning rates to try, such as: 0.001 0.01 0.1 1');
  process.exit(2);
}
const address = process.env.TEMPORAL_ADDRESS ?? 'localhost:7233';
const cluster = { namespace: process.env.JOBSET_NAMESPACE, taskQueue: process.env.JOBSET_TASK_QUEUE };
const name = `sweep-${randomBytes(3).toString('hex')}`;

const temporal = new Client({ connection: await Connection.connect({ address }) });
const jobSets = await JobSetClient.connect({ temporal, ...cluster });

/** A report says how a JobSet went, not what it computed. That comes from its output, or from your own storage. */
async function readLoss(trial) {
  for await (const { text } of jobSets.handle(trial).logs()) {
    if (text.startsWith('loss=')) return Number(text.slice('loss='.length));
  }
  throw new Error(`${trial} printed no loss`);
}

// The worker must outlast Ctrl-C, to carry out the cancellation.
Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue: name,
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
  activities: { readLoss },
});

const args = [{ name, rates, cluster }];
const workflow = await temporal.workflow.start('sweep', { workflowId: name, taskQueue: name, args });
process.once('SIGINT', () => workflow.cancel());
console.log(`started ${name}`);
try {
  const { best, trials } = await worker.runUntil(workflow.result());
  for (const { rate, loss, failure } of trials) console.log(`rate ${rate}: ${failure ?? `loss ${loss}`}`);
  console.log(`the best rate is ${best.rate}`);
} catch (error) {
  if (!(error instanceof WorkflowFailedError)) throw error;
  console.error(`${error.cause.type ?? error.cause.name}: ${error.cause.message}`);
  process.exitCode = 1;
}
await jobSets.close();
await temporal.connection.close();
