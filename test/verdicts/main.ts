/** `npm run verdicts -- [--count N] [--healthy N] [--seed N] [--only NAME] [--verbose]`: see docs/causes.md. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { Table } from '../../cli/format/table.js';
import { workerImage } from '../nodes/worker-image.js';
import { HOST_PATHS, installTorch } from '../../sandbox/pytorch.js';
import { Random } from '../support/random.js';
import { Site } from '../support/site.js';
import { FAULTS, playFault, playOf } from './faults.js';
import { RANKS } from './gang.js';
import { LOOKS, OUTAGES, playHealthy } from './healthy.js';

/** Of 40, so many may name nobody or the wrong kind. */
const MISSES_IN_40 = 2;

const { values: flags } = parseArgs({
  options: {
    count: { type: 'string', default: '40' },
    healthy: { type: 'string', default: '7' },
    seed: { type: 'string', default: '1' },
    only: { type: 'string', multiple: true },
    verbose: { type: 'boolean' },
  },
});
const random = new Random(Number(flags.seed));
const isWanted = (name: string) => flags.only?.includes(name) ?? true;
const names = Object.keys(FAULTS).filter(isWanted);
const plays = Array.from({ length: names.length > 0 ? Number(flags.count) : 0 }, (_, i) =>
  playOf(names[i % names.length]!, Math.floor(i / names.length), random.between(0, RANKS - 1)),
);
const healthy = [...LOOKS, ...Object.keys(OUTAGES)].filter(isWanted).slice(0, Number(flags.healthy));

installTorch();
const dir = mkdtempSync(join(tmpdir(), 'jobset-verdicts-'));
// The built one, which finds the package's files from where it stands.
const { startSandbox } = await import(new URL('../../dist/sandbox/sandbox.js', import.meta.url).href);
const realNodes = { count: RANKS + 1, images: [await workerImage(console.error)], hostPaths: HOST_PATHS };
const sandbox = await startSandbox({ dir, worker: false, realNodes, log: console.error });
const faultRows: string[][] = [];
const healthyRows: string[][] = [];
const site = await Site.open(sandbox.info, { clusterWide: true });

async function judgeFault(play: (typeof plays)[number]) {
  const how = [play.noticedBy, play.agent && `agent (${play.agent})`].filter(Boolean).join(', ');
  const { node, cause, history, isRight, namesHealthy } = await site.play((scene) => playFault(scene, play));
  const ours = [cause.kind, cause.pod ? `rank ${cause.rank} on ${cause.node}` : 'nobody', cause.line]
    .filter(Boolean)
    .join(', ');
  const row = [
    play.name,
    how,
    `${FAULTS[play.name]}, rank ${play.victim} on ${node}`,
    ours,
    namesHealthy ? 'WRONG' : isRight ? 'right' : 'missed',
  ];
  faultRows[plays.indexOf(play)] = row;
  console.error(`${row.join(' | ')}${flags.verbose || row[4] !== 'right' ? `\n${history}` : ''}`);
}

async function judgeHealthy(name: string) {
  const { state, restarts } = await site.play((scene) =>
    playHealthy(scene, sandbox, name, random.between(0, RANKS - 1)),
  );
  healthyRows.push([
    name,
    `${state}, ${restarts} restarts`,
    state === 'Completed' && restarts === 0 ? 'right' : 'WRONG',
  ]);
  console.error(healthyRows.at(-1)!.join(' | '));
}

try {
  // What harms a node or a server runs alone.
  const together = pLimit(2);
  const isAlone = ({ name }) => FAULTS[name] === 'node';
  await Promise.all([
    ...plays.filter((play) => !isAlone(play)).map((play) => together(() => judgeFault(play))),
    ...healthy.filter((name) => !OUTAGES[name]).map((name) => together(() => judgeHealthy(name))),
  ]);
  for (const play of plays.filter(isAlone)) await judgeFault(play);
  for (const name of healthy.filter((each) => OUTAGES[each])) await judgeHealthy(name);
} finally {
  await site.close().finally(sandbox.stop);
  rmSync(dir, { recursive: true, force: true });
}

const having = (result: string, rows: string[][]) => rows.filter((row) => row.at(-1) === result).length;
const lines = [
  ...new Table().lines([['FAULT', 'NOTICED BY', 'TRUE CAUSE', 'VERDICT', 'RESULT'], ...faultRows]),
  '',
  ...new Table().lines([['HEALTHY RUN', 'END', 'RESULT'], ...healthyRows]),
  '',
  `${having('right', faultRows)} of ${faultRows.length} verdicts are right, and ${having('WRONG', faultRows)} name a healthy rank or node.`,
  `${having('WRONG', healthyRows)} of ${healthyRows.length} healthy runs were stopped.`,
];
console.log(lines.join('\n'));
const hasPassed =
  having('WRONG', [...faultRows, ...healthyRows]) === 0 &&
  having('missed', faultRows) <= Math.floor((MISSES_IN_40 * faultRows.length) / 40);
process.exitCode = hasPassed ? 0 : 1;
