/** `jobset report` over many runs. They are workflows that end at once, each with a summary whose figures are known. */
import { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { readKey } from '../../activities/keys.js';
import { JOB_SET_WORKFLOW, SearchAttribute, SUMMARY_MEMO, workflowId } from '../../model/api/names.js';
import { jobSets } from '../../model/api/resources.js';
import { seal } from '../../temporal/sealing.js';
import { jobSet } from '../support/manifests.js';
import { runJobset } from '../support/programs.js';
import { atMost, type Scale } from './scale.js';
import { times } from './workloads.js';

const RUNS = 5000;
const PEAK = "data:text/javascript,process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))";

/** An hour on `i % 8 + 1` accelerators, of which three quarters are kept steps, with five failures of 100 s. */
function summaryOf(i: number, asOf: string) {
  const accelerators = (i % 8) + 1;
  const costs = (name: string) =>
    times(5, (k) => ({ name: `${name} ${(i + k) % 50}`, incidents: 1, secondsLost: 100 }));
  const seconds = { queued: 0, starting: 0, running: 3400, lost: 0, recovering: 200, suspended: 0, held: 0 };
  const split = { training: 2700, startUp: 100, redone: 300, stalls: 300, recovery: 200, waiting: 0 };
  return {
    ...{
      uid: `u${i}`,
      state: 'Completed',
      restarts: 5,
      startedAt: asOf,
      endedAt: asOf,
      accelerators,
      labels: { fleet: 'yes' },
    },
    time: { asOf, seconds, shareRunning: 0.944, split, goodput: 0.75, acceleratorSeconds: 3600 * accelerators },
    costs: {
      kinds: [{ name: 'node', incidents: 5, secondsLost: 500 }],
      nodes: costs('node'),
      errors: costs('RuntimeError: CUDA error: uncorrectable ECC error in bank'),
    },
  };
}

export const report: Scale = async (stage, ours) => {
  const { kube, namespace } = stage.rig;
  const { taskQueue, info } = ours;
  // That makes the namespace's key.
  await stage.create(jobSets, jobSet({ w: {} }));
  await stage.untilAll(1);
  const key = (await readKey(kube, namespace))!;
  const encode = (payloads) =>
    Promise.all(payloads.map((each) => seal(each, namespace, { of: () => Promise.resolve(key), own: key })));
  const { workflow } = new Client({
    connection: ours.temporal.connection,
    dataConverter: { payloadCodecs: [{ encode, decode: encode }] },
  });
  await pLimit(8).map(times(RUNS, Number), (i) =>
    workflow.start(JOB_SET_WORKFLOW, {
      taskQueue,
      workflowId: workflowId(taskQueue, namespace, `run${i}`),
      memo: { [SUMMARY_MEMO]: summaryOf(i, new Date().toISOString()) },
      searchAttributes: { [SearchAttribute.namespace]: [namespace] },
    }),
  );
  await stage.clear();
  await ours.untilNoWorkflows();

  const env = {
    KUBECONFIG: info.kubeconfig,
    TEMPORAL_ADDRESS: info.temporalAddress,
    JOBSET_TASK_QUEUE: taskQueue,
    NODE_OPTIONS: `--import=${PEAK}`,
  };
  const from = performance.now();
  const { stdout, stderr } = await runJobset(['report', '-n', namespace, '-l', 'fleet', '-o', 'json'], { env });
  const seconds = (performance.now() - from) / 1000;
  const { totals, costs } = JSON.parse(stdout);
  const hours = 4.5 * RUNS;
  const sums = [
    [totals.runs, RUNS],
    [totals.acceleratorHours, hours],
    [totals.goodput, 0.75],
    [totals.restarts, 5 * RUNS],
    [costs.kinds[0].acceleratorHoursLost, (hours * 500) / 3600],
  ];
  const subject = `A report over ${RUNS} runs`;
  return [
    atMost(subject, seconds, 10, ' s', `${stderr.match(/runs read/g)?.length} lines of progress`),
    atMost(`${subject}: memory`, Number(/peak (\d+)/.exec(stderr)![1]) / 1024, 300, ' MiB'),
    atMost(
      `${subject}: sums that are wrong`,
      sums.filter(([got, wanted]) => !(Math.abs(got / wanted - 1) < 1e-9)).length,
      0,
    ),
  ];
};
