/** An outage under histories that are at rest, which must take none of them for hung or lost. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { SandboxControls } from '../../sandbox/sandbox.js';
import type { Site } from '../support/site.js';
import { BLOCK } from './history.js';

/** Longer than the timeouts in shape.ts. */
const OUTAGE_MS = 12_000;

/** The blocks take turns at losing the API server, Temporal and all workers. */
export async function outage(site: Site, controls: SandboxControls, seed: number) {
  const ways = [
    [() => controls.stopApiServer(), () => controls.startApiServer()],
    [() => controls.stopTemporal(), () => controls.startTemporal()],
    [() => site.killWorkers(), () => Promise.all([site.startWorker(), site.startWorker()])],
  ];
  const [stop, start] = ways[Math.floor(seed / BLOCK) % ways.length]!;
  await stop!();
  await sleep(OUTAGE_MS);
  await start!();
  await site.watchingWorker();
}
