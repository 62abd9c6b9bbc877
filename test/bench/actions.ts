/** What Temporal Cloud would bill, from the development server's own count of actions. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { JobSetClient } from '../../client/index.js';
import { jobSets } from '../../model/api/resources.js';
import type { SandboxInfo } from '../../sandbox/info.js';
import { jobSet } from '../support/manifests.js';
import { commandOf, descendantsOf } from '../support/process-table.js';
import { atMost, type Scale } from './scale.js';
import { FOREVER, times } from './workloads.js';

const [IDLE_SECONDS, MONTH_SECONDS, JOB_SETS] = [60, 30 * 86_400, 5];

/** The sandbox's gate has no port for them, so they are read from inside the server's network. */
async function temporalMetrics({ dir, pid, gated }: SandboxInfo) {
  const url = readFileSync(join(dir, 'logs/temporal.log'), 'utf8')
    .match(/http:\S+\/metrics/g)!
    .at(-1)!;
  // The server publishes its counts once a second.
  await sleep(1500);
  if (!gated) return (await fetch(url)).text();
  const server = descendantsOf(pid).find((each) => commandOf(each).includes(' server start-dev '));
  const asOwner = process.getuid!() === 0 ? [] : ['--user', '--preserve-credentials'];
  const read = [process.execPath, '-e', 'fetch(process.argv[1]).then((r) => r.text()).then(console.log)', url];
  return execFileSync('nsenter', [`--target=${server}`, '--net', ...asOwner, ...read], {
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
}

export const actions: Scale = async (stage, { info, temporal, taskQueue }) => {
  const count = async (beats: boolean) => {
    const lines = (await temporalMetrics(info)).match(/^action\{.*namespace="default".*/gm)!;
    const counted = lines.filter((line) => beats || !line.includes('Heartbeat'));
    return counted.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  };
  const client = await JobSetClient.connect({ temporal, taskQueue, namespace: stage.rig.namespace, via: 'temporal' });
  const names = times(JOB_SETS, (i) => `js${i}`);
  const forEach = async (what: string, act: (name: string) => Promise<unknown>) => {
    const before = await count(false);
    for (const name of names) await act(name).then(() => stage.settle());
    return { what: `Temporal actions: ${what}`, measured: (((await count(false)) - before) / JOB_SETS).toFixed(0) };
  };
  const manifest = (name: string) =>
    jobSet(
      { w: { replicas: 8, simulate: FOREVER } },
      { name, failurePolicy: { maxRestarts: 1, restartStrategy: 'BlockingRestart' } },
    );

  const findings = [
    await forEach('starting a JobSet of 8 Jobs with kubectl', (name) => stage.create(jobSets, manifest(name))),
  ];
  const [before, from] = [await count(true), performance.now()];
  await sleep(IDLE_SECONDS * 1000);
  const perMonth = (((await count(true)) - before) / (performance.now() - from)) * 1000 * MONTH_SECONDS;
  findings.push(
    await forEach('one `get`', (name) => client.handle(name).get()),
    await forEach('a failure and its restart', async (name) => {
      await stage.failPod(`${name}-w-0`);
      await stage.until(() => stage.jobs.get(`${name}-w-0`)?.attempt === 1);
    }),
    await forEach('a stop', (name) =>
      temporal.workflow.getHandle(`${taskQueue}/${stage.rig.namespace}/${name}`).cancel(),
    ),
  );
  await client.close();
  return [atMost('Temporal actions: a month of idling', perMonth / 1e6, 1.35, ' million'), ...findings];
};
