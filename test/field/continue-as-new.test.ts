import { expect } from '@jest/globals';
import { jobSet, sharedSite } from '../support/harness.js';
import { CORE_SCENARIOS, POLICY_SCENARIOS } from '../support/main-scenarios.js';
import { countersOf } from '../support/objects.js';
import type { Scene } from '../support/scene.js';

const { scenario } = sharedSite({ flags: ['--max-history-events', '1'] });

async function signals({ submit }: Scene) {
  const run = await submit(jobSet({ a: { replicas: 4 }, b: {} }), 'client');
  await run.untilReady();
  // Jobs that end keep the workflow going from one run to the next while the signals arrive.
  for (const index of [0, 1]) {
    await run.succeed(`a-${index}`);
    for (const signal of ['suspend', 'resume', 'suspend']) await run.workflow.signal(signal);
    await run.untilSuspended();
    await run.workflow.signal('resume');
    await run.untilReady();
    await run.until((js) => countersOf(js, 'a')?.succeeded === index + 1);
  }
  expect(run.timesCreated()).toBe(5);
  for (const attempt of [1, 2]) {
    await run.workflow.signal('restart');
    await run.untilAttempt(attempt);
    await run.untilReady();
  }
  await run.succeed();
  expect(await run.result()).toMatchObject({
    restarts: 2,
    restartsCountTowardsMax: 0,
    replicatedJobsStatus: [{ succeeded: 4 }, { succeeded: 1 }],
    attempts: [{ attempt: 0 }, { attempt: 1 }, { attempt: 2, outcome: 'Completed' }],
  });
}

const scenarios = { 'no signal and no count is lost': signals, ...CORE_SCENARIOS, ...POLICY_SCENARIOS };

for (const [name, body] of Object.entries(scenarios)) {
  scenario(`from run to run, ${name}`, async (scene) => {
    await body(scene);
    const endings = (await scene.histories()).map(({ history }) => history.events!.at(-1)!);
    const continued = endings.filter((event) => event.workflowExecutionContinuedAsNewEventAttributes);
    // A short life may wake only once.
    expect(continued.length).toBeGreaterThan(body === signals ? 10 : 0);
  });
}
