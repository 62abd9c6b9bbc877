/** `npm run long-run -- [--in-place] [--drains N] [--page FILE]`: see docs/unattended.md. */
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Table } from '../../cli/format/table.js';
import { nodes } from '../../model/api/resources.js';
import { HOST_PATHS, installTorch } from '../../sandbox/pytorch.js';
import { median } from '../bench/workloads.js';
import { workerImage } from '../nodes/worker-image.js';
import { SANDBOX } from '../support/manifests.js';
import { Scene } from '../support/scene.js';
import { Site } from '../support/site.js';
import { setCondition } from '../support/unattended.js';
import { playDrains } from './drains.js';
import { BY_HAND_MS, playIncidents } from './incidents.js';

/** Seconds for minutes. They are the workers' defaults, so that the manifest has its one option. */
const SCALED = {
  'progress-timeout': '15s',
  'node-failure-timeout': '2s',
  // As in earnest, no pod is forced before Kubernetes has noticed that its node is lost.
  'force-delete-after': '15s',
  'restart-backoff': '100ms',
};

const { values: flags } = parseArgs({
  options: { 'in-place': { type: 'boolean' }, drains: { type: 'string' }, page: { type: 'string' } },
});
const percent = (share: number) => `${(100 * share).toFixed(1)}%`;

installTorch();
const dir = mkdtempSync(join(tmpdir(), 'jobset-long-run-'));
// The built one, which finds the package's files from where it stands.
const { startSandbox } = await import(new URL('../../dist/sandbox/sandbox.js', import.meta.url).href);
const images = (flags['in-place'] ?? flags.drains) ? [await workerImage(console.error)] : [];
const realNodes = { count: 4, images, hostPaths: HOST_PATHS };
const sandbox = await startSandbox({ dir, worker: false, realNodes, log: console.error });

/** With workers of its own, and with all nodes whole again afterwards. */
async function play<T>(
  title: string,
  defaults: Record<string, string>,
  body: (scene: Scene) => Promise<T>,
  namespace?: string,
) {
  console.error(title);
  const site = await Site.open(sandbox.info, { clusterWide: true, defaults });
  const withRepair = async (scene: Scene) => {
    const result = await body(scene);
    const { kube, until } = scene;
    for (const {
      metadata: { name },
    } of (await kube.list(nodes, {})).items) {
      await kube.patch(nodes, { name }, 'merge', { metadata: { annotations: { [`${SANDBOX}down`]: null } } });
      await setCondition(kube, name, 'GpuMemWatch', 'False');
      await until(`${name} is back`, async () => !(await kube.get(nodes, { name }))!.spec?.taints);
    }
    return result;
  };
  const played = namespace
    ? Scene.open(site, namespace).then((scene) => scene.play(withRepair))
    : site.play(withRepair);
  return played.finally(() => site.close());
}

async function compare() {
  const agent = flags['in-place'];
  const calm = await play('Undisturbed', SCALED, (scene) => playIncidents(scene, { agent }, []));
  const ours = await play('Unattended', SCALED, (scene) => playIncidents(scene, { agent }), 'ml');
  if (flags.page) writeFileSync(flags.page, ours.page);
  console.log(`\n${ours.history}`);
  const plain = await play('Without the option', {}, (scene) => playIncidents(scene, { plain: true }));
  const cell = ({ seconds, redone, byHand }) =>
    `${seconds.toFixed(1)} s, ${redone} steps again${byHand ? ', by hand' : ''}`;
  const rows = ours.lost.map((each, i) => [each.name, cell(each), cell(plain.lost[i]!)]);
  const goodputs = ['goodput', percent(ours.goodput), percent(plain.goodput)];
  console.log(new Table().lines([['LOST TO', 'UNATTENDED', 'WITHOUT THE OPTION'], ...rows, goodputs]).join('\n'));
  console.log(`\nBy hand: it stood still, and was submitted again after ${BY_HAND_MS / 1000} s.`);
  for (const [name, { goodput, report }] of Object.entries({ undisturbed: calm, unattended: ours })) {
    console.log(
      `Goodput, ${name}: ${percent(goodput)} by the script's record, and ${percent(report.time!.goodput!)} by ours.`,
    );
  }

  assert.match(calm.weights!, /^weights \w{64}$/);
  assert.deepEqual([ours.weights, plain.weights], [calm.weights, calm.weights]);
  console.log('The weights are those of the undisturbed run.');
  for (const { goodput, report } of [calm, ours]) assert.ok(Math.abs(goodput - report.time!.goodput!) <= 0.01);
  const kinds = ours.report.attempts.flatMap(({ cause }) => cause?.kind ?? []);
  assert.deepEqual(kinds.slice(0, 4), ['program', 'hang', 'disruption', 'node']);
  assert.deepEqual([ours.lost[2]!.redone, ours.lost[3]!.redone], [0, 0]);
}

async function drain(count: number) {
  const all: Awaited<ReturnType<typeof playDrains>> = [];
  while (all.length < count)
    all.push(...(await play('A run', SCALED, (scene) => playDrains(scene, all.length % 4 === 2))));
  const rows = ['drain', 'warning'].flatMap((name) =>
    [false, true].flatMap((agent) => {
      const times = all.flatMap((each) => (each.name === name && each.agent === agent ? each.ms : []));
      return times.length > 0 ? [[name, agent ? 'yes' : 'no', `${median(times)} ms`, `${Math.max(...times)} ms`]] : [];
    }),
  );
  console.log(new Table().lines([['UNTIL ALL ARE SIGNALLED', 'AGENT', 'MEDIAN', 'LONGEST'], ...rows]).join('\n'));
  const whole = all.filter(({ redone }) => redone === 0).length;
  console.log(`No step was done again in ${whole} of ${all.length}.`);
  assert.equal(whole, all.length);
}

try {
  await (flags.drains ? drain(Number(flags.drains)) : compare());
} finally {
  await sandbox.stop();
  rmSync(dir, { recursive: true, force: true });
}
