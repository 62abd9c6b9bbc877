/** Plays one run that looks ill and is not, under every detector. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { SandboxControls } from '../../sandbox/sandbox.js';
import type { Scene } from '../support/scene.js';
import { QUIET_SECONDS, startGang, untilTraining } from './gang.js';

export const LOOKS = ['long save', 'slow start', 'quiet rank 0', 'bar with no newline'];

export const OUTAGES: Record<
  string,
  (sandbox: SandboxControls, scene: Scene, meanwhile: () => Promise<void>) => Promise<unknown>
> = {
  'API server down': (sandbox, _, meanwhile) =>
    sandbox
      .stopApiServer()
      .then(meanwhile)
      .then(() => sandbox.startApiServer()),
  'Temporal down': (sandbox, _, meanwhile) =>
    sandbox
      .stopTemporal()
      .then(meanwhile)
      .then(() => sandbox.startTemporal()),
  'worker down': (_, scene, meanwhile) => scene.site.withoutWorkers(meanwhile),
};

/** Gives the state that it ended in, and how often it restarted. */
export async function playHealthy(scene: Scene, sandbox: SandboxControls, name: string, victim: number) {
  const outage = OUTAGES[name];
  const options = { 'node-failure-timeout': '5s', 'startup-timeout': '1m', 'hold-on-failure': 'off' };
  // It trains for three timeouts, and after an outage too.
  const steps = (outage ? 6 : 3) * QUIET_SECONDS * 5;
  // One of them has the agent, whose thread must not be in the way.
  const agent = name === 'long save' ? 'stacks' : undefined;
  const { run } = await startGang(scene, { name, victim, noticedBy: 'progress-timeout', steps, options, agent });
  if (outage) {
    await untilTraining(run);
    await outage(sandbox, scene, () => sleep(2 * QUIET_SECONDS * 1000));
  }
  const { terminalState, restarts } = await run.untilEnded();
  return { state: terminalState, restarts };
}
