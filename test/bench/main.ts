/** `npm run bench -- [--runs N] [--context NAME] [WORKLOAD...]`. It reports; it does not fail on a missed target. */
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { OPEN_LABEL } from '../../model/api/names.js';
import { namespaces } from '../../model/api/resources.js';
import { LATEST_RELEASE } from '../support/release.js';
import { actions } from './actions.js';
import { floorWorker } from './floor.js';
import { barrier, onRealNodes } from './in-place.js';
import { latency } from './latency.js';
import { load, upgrade } from './load.js';
import { type Finding, queue, type Scale, scales as sizes } from './scale.js';
import { type Cost, onStage, type Stage } from './stage.js';
import { takeover } from './takeover.js';
import { watching } from './watching.js';
import { type Costs, inTurn, median, type Workload, workloads as ofJobs } from './workloads.js';
import { steps } from './steps.js';
import { report } from './report.js';

const workloads = { ...latency, ...ofJobs, barrier };
/** The others run in a closed namespace. */
const opened =
  (scale: Scale): Scale =>
  async (stage, ours) => {
    const metadata = { labels: { [OPEN_LABEL]: ours.taskQueue } };
    await stage.rig.kube.patch(namespaces, { name: stage.rig.namespace }, 'merge', { metadata });
    return scale(stage, ours);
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

/** Our time over that of the latest release. The others must be no worse. */
const TARGETS = { burst: 0.4, react: 0.6, create: 0.7, restart: 0.9 };
/** Our time over the floor. */
const FLOOR_TARGETS = { recover: 1.4, suspend: 1.5, restart: 1.1, create: 1.25, react: 1.5, burst: 1.25, barrier: 1.2 };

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

type Round = Record<'present' | 'released', Costs>;

function summarize(name: string, rounds: Round[], floor: Cost) {
  const middle = (side: keyof Round, figure: keyof Cost, show = (value: number) => value.toFixed(0)) => {
    const values = rounds.flatMap((round) => round[side][name]?.[figure] ?? []);
    return values.length > 0 ? show(median(values)) : '-';
  };
  const ratios = rounds.flatMap(({ present, released }) =>
    released[name] ? present[name]!.seconds / released[name].seconds : [],
  );
  const ratio = median(ratios);
  const overFloor = median(rounds.map(({ present }) => present[name]!.seconds)) / floor.seconds;
  const judge = (value: number, target?: number) =>
    value && target ? `${target}: ${value <= target ? 'holds' : 'MISSED'}` : '-';
  row(
    name,
    middle('present', 'seconds', duration),
    middle('released', 'seconds', duration),
    ratio ? `${ratio.toFixed(2)} (${ratios.map((each) => each.toFixed(2)).join(', ')})` : '-',
    judge(ratio, TARGETS[name] ?? 1),
    duration(floor.seconds),
    overFloor.toFixed(2),
    judge(overFloor, FLOOR_TARGETS[name]),
    ...(['calls', 'events'] as const).map((figure) => `${middle('present', figure)} (${middle('released', figure)})`),
  );
}

async function compare(stage: Stage) {
  const { ours } = stage.rig;
  const floor = ours && (await floorWorker(ours));

  async function playAll(play: (workload: Workload) => Promise<Costs>, some = chosen(workloads)) {
    const costs: Costs = {};
    for (const [, workload] of some) Object.assign(costs, await play(workload).finally(() => stage.clear()));
    return costs;
  }

  /** A new worker is slow at first, so it warms up. */
  async function under(release?: string) {
    await ours?.switchTo(release);
    await playAll((workload) => workload.run(stage), [['react', latency.react]]);
    return playAll((workload) => workload.run(stage));
  }

  try {
    const rounds: Round[] = [];
    for (let run = 0; run < runs; run++) {
      const [released, present] = ours ? await inTurn(run, () => under(LATEST_RELEASE), under) : [{}, await under()];
      rounds.push({ present, released });
      console.error(`run ${run + 1} of ${runs} is done`);
    }
    await ours?.switchTo();
    const floors = await playAll((workload) => workload.floor(stage, floor));
    const counts = ['API calls', 'History events'].map((what) => `${what} (${LATEST_RELEASE})`);
    header('Workload', 'Time', LATEST_RELEASE, 'Ratio (each run)', 'Target', 'Floor', 'Ratio', 'Target', ...counts);
    for (const name of Object.keys(rounds[0]!.present)) summarize(name, rounds, floors[name]!);
  } finally {
    await floor?.stop();
  }
}

/** One that breaks does not cost the figures of the others. */
const broken = (name: string) => (error: unknown) => {
  console.error(`${name} could not be measured:`, error);
  process.exitCode = 1;
};

console.log(
  `${cpus().length} cores (${cpus()[0]?.model}), ${(totalmem() / 2 ** 30).toFixed(0)} GiB, Node ${process.version}; medians of ${runs} runs`,
);
if (chosen(workloads).length > 0) await onStage(compare, values.context).catch(broken('The workloads'));

if (!values.context && chosen(scales).length > 0) {
  header('Scale', 'Measured', 'Target', '');
  for (const [name, scale] of chosen(scales)) {
    await onStage(async (stage) => (await scale(stage, stage.rig.ours!)).forEach(tell)).catch(broken(name));
  }
}

// It needs root and buildah, so it runs only by name.
if (positionals.includes('in-place')) {
  header('On real nodes', 'Measured', 'Target', '');
  (await onRealNodes()).forEach(tell);
}
