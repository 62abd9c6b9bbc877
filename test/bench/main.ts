/** `npm run bench -- [--runs N] [--context NAME] [WORKLOAD...]`. It reports; it does not fail on a missed target. */
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { OPEN_LABEL } from '../../model/api/names.js';
import { namespaces } from '../../model/api/resources.js';
import { actions } from './actions.js';
import { floorWorker } from './floor.js';
import { barrier, onRealNodes } from './in-place.js';
import { latency, RELEASE } from './latency.js';
import { load, upgrade } from './load.js';
import { openRig } from './rig.js';
import { type Finding, queue, type Scale, scales as sizes } from './scale.js';
import { Stage } from './stage.js';
import { takeover } from './takeover.js';
import { watching } from './watching.js';
import { median, type Samples, STOP_SECONDS, workloads as ofJobs } from './workloads.js';
import { steps } from './steps.js';
import { report } from './report.js';

const workloads = { ...ofJobs, ...latency, barrier };
/** The others run in a closed namespace. */
const opened =
  (scale: Scale): Scale =>
  async (stage, ours) => {
    const label = (value: string | null) =>
      stage.rig.kube.patch(namespaces, { name: stage.rig.namespace }, 'merge', {
        metadata: { labels: { [OPEN_LABEL]: value } },
      });
    await label(ours.taskQueue);
    return scale(stage, ours).finally(() => label(null));
  };
const scales = {
  actions: opened(actions),
  takeover,
  ...sizes,
  huge: opened(sizes.huge),
  ...watching,
  queue,
  load,
  upgrade,
  steps,
  report,
};

const TARGETS = {
  recover: (STOP_SECONDS + 4) / STOP_SECONDS,
  suspend: 1.5,
  restart: 1.1,
  create: 1.25,
  react: 1.5,
  burst: 1.25,
  [`react, against ${RELEASE}`]: 0.7,
  [`burst, against ${RELEASE}`]: 0.65,
  barrier: 1.2,
};

const { values, positionals } = parseArgs({
  options: { runs: { type: 'string', default: '3' }, context: { type: 'string' } },
  allowPositionals: true,
});
const known = [...Object.keys(workloads), ...Object.keys(scales), 'in-place'];
const runs = Number(values.runs);
if (positionals.some((name) => !known.includes(name)) || !(Number.isInteger(runs) && runs > 0)) {
  console.error(`usage: npm run bench -- [--runs N] [--context NAME] [${known.join('|')}]...`);
  process.exit(2);
}
const chosen = <T>(all: Record<string, T>) =>
  Object.entries(all).filter(([name]) => positionals.length === 0 || positionals.includes(name));
const row = (...cells: unknown[]) => console.log(`| ${cells.join(' | ')} |`);
const header = (...cells: string[]) => console.log(`\n| ${cells.join(' | ')} |\n|${'---|'.repeat(cells.length)}`);
const tell = ({ what, measured, target, holds }: Finding) =>
  row(what, measured, ...(target ? [target, holds ? 'holds' : 'MISSED'] : ['-', '']));
const duration = (seconds: number) => (seconds < 1 ? `${(seconds * 1000).toFixed(0)} ms` : `${seconds.toFixed(1)} s`);

function summarize(name: string, samples: Samples[string][]) {
  const middle = (pick: (sample: Samples[string]) => number | undefined, show: (value: number) => string) => {
    const present = samples.flatMap((sample) => pick(sample) ?? []);
    return present.length > 0 ? show(median(present)) : '-';
  };
  const ratio = ({ cost, floor }: Samples[string]) => floor && cost.seconds / floor;
  const whole = (value: number) => value.toFixed(0);
  row(
    name,
    middle(({ cost }) => cost.seconds, duration),
    middle(({ floor }) => floor, duration),
    middle(ratio, (value) => `${value.toFixed(2)} (${samples.map((sample) => ratio(sample)?.toFixed(2)).join(', ')})`),
    middle(ratio, (value) =>
      TARGETS[name] ? `${TARGETS[name]}: ${value <= TARGETS[name] ? 'holds' : 'MISSED'}` : '-',
    ),
    middle(({ cost }) => cost.calls, whole),
    middle(({ cost }) => cost.events, whole),
  );
}

const rig = await openRig(values.context);
const stage = new Stage(rig);
const floor = rig.ours && (await floorWorker(rig.ours));
try {
  console.log(
    `${cpus().length} cores (${cpus()[0]?.model}), ${(totalmem() / 2 ** 30).toFixed(0)} GiB, Node ${process.version}; medians of ${runs} runs`,
  );
  header('Workload', 'Time', 'Floor', 'Ratio (each run)', 'Target', 'API calls', 'History events');
  for (const [, workload] of chosen(workloads)) {
    const results: Samples[] = [];
    for (let run = 0; run < runs; run++) {
      results.push(await workload(stage, floor, run));
      await stage.clear();
    }
    for (const name of Object.keys(results[0]!))
      summarize(
        name,
        results.map((samples) => samples[name]!),
      );
  }

  if (rig.ours && chosen(scales).length > 0) header('Scale', 'Measured', 'Target', '');
  for (const [, scale] of rig.ours ? chosen(scales) : []) {
    await stage.clear();
    (await scale(stage, rig.ours!)).forEach(tell);
  }
} finally {
  // A sandbox of our own is about to go as a whole.
  if (values.context ?? process.env.JOBSET_TEST_SANDBOX) await stage.clear();
  stage.close();
  await floor?.stop();
  await rig.close();
}

// It needs root and buildah, so it runs only by name.
if (positionals.includes('in-place')) {
  header('On real nodes', 'Measured', 'Target', '');
  (await onRealNodes()).forEach(tell);
}
