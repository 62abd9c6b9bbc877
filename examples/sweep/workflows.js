// A workflow of your own, with JobSets as its steps: prepare the data, try learning rates side by side, evaluate the best.
import { ApplicationFailure, proxyActivities } from '@temporalio/workflow';
import { runJobSet } from 'temporal-jobset/workflow';

const { readLoss } = proxyActivities({ startToCloseTimeout: '1m', retry: { maximumAttempts: 5 } });

/** `cluster` holds the `namespace` of the JobSets and the `taskQueue` of their workers. */
export async function sweep({ name, rates, cluster }) {
  await runJobSet(step(`${name}-prepare`, 'prepared the data'), cluster);

  const trials = await Promise.all(rates.map((rate, index) => tryRate(`${name}-trial-${index}`, rate, cluster)));
  const [best] = trials.filter(({ loss }) => loss !== undefined).sort((a, b) => a.loss - b.loss);
  if (!best) throw ApplicationFailure.nonRetryable('every trial failed');

  await runJobSet(step(`${name}-evaluate`, `evaluated the model of rate ${best.rate}`), cluster);
  return { best, trials };
}

async function tryRate(name, rate, cluster) {
  // This stands in for training, which does best at 0.01 and diverges from 1 on.
  const trial = rate < 1 ? step(name, `loss=${0.25 + (Math.log10(rate) + 2) ** 2}`) : step(name, 'diverged', 1);
  try {
    await runJobSet(trial, cluster);
  } catch (error) {
    // A sweep can do without one trial. Anything else, such as being cancelled, ends it.
    if (error.type !== 'JobSetFailed') throw error;
    const [report] = error.details;
    return { rate, failure: report.attempts.at(-1)?.cause?.lastLines?.at(-1) ?? error.message };
  }
  return { rate, loss: await readLoss(name) };
}

/** A JobSet that prints a line and exits. The annotations make a pod in the sandbox do the same. */
function step(name, line, exitCode = 0) {
  const container = { name: 'main', image: 'busybox', command: ['sh', '-c', `echo ${line}; exit ${exitCode}`] };
  const annotations = {
    'sandbox.temporal-jobset.dev/log': line,
    'sandbox.temporal-jobset.dev/exit-code': String(exitCode),
  };
  const pod = { metadata: { annotations }, spec: { restartPolicy: 'Never', containers: [container] } };
  return {
    apiVersion: 'jobset.x-k8s.io/v1alpha2',
    kind: 'JobSet',
    metadata: { name },
    spec: {
      ttlSecondsAfterFinished: 3600,
      replicatedJobs: [{ name: 'main', template: { spec: { backoffLimit: 0, template: pod } } }],
    },
  };
}
