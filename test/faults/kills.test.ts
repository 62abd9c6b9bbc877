import { afterAll, describe, expect, test } from '@jest/globals';
import { jobSet } from '../support/harness.js';
import { stateOf } from '../support/objects.js';
import type { Call } from '../support/proxy-calls.js';
import { withUnservedNode } from '../support/recovery.js';
import { sandbox } from '../support/sandbox.js';
import type { Scene } from '../support/scene.js';
import { Site } from '../support/site.js';
import { wholeLife } from '../support/whole-life.js';

const lifeOnADeadNode = (scene: Scene) =>
  withUnservedNode(scene, async (lost) => {
    const { submit, harms } = scene;
    const run = await submit(
      jobSet(
        { alive: {}, lost },
        {
          failurePolicy: { maxRestarts: 3, restartStrategy: 'BlockingRestart' },
          successPolicy: { operator: 'All', targetReplicatedJobs: ['alive'] },
          options: { 'force-delete-after': '1s' },
        },
      ),
    );
    await run.until(() => run.pods('lost').length === 1);
    harms.push({ reason: 'NodeLost', attempt: 0 });
    await run.fail('alive');
    await run.untilAttempt(1);
    await run.succeed('alive');
    expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed', restarts: 1 });
  });

const WRITES: [string, (call: Call) => unknown, ((scene: Scene) => Promise<unknown>)?][] = [
  ['creates the JobSet', (c) => c.kind === 'create jobsets', (s) => wholeLife(Object.assign(s, { door: 'client' }))],
  ['creates the Service', (c) => c.kind === 'create services'],
  ['creates a claim', (c) => c.kind === 'create persistentvolumeclaims'],
  ['creates a Job, which the next worker must know for its own', (c) => c.kind === 'create jobs'],
  ['obeys a suspend signal', (c) => c.kind === 'patch jobsets' && c.body.spec?.suspend],
  ['suspends a Job', (c) => c.kind === 'patch jobs' && c.body.spec?.suspend],
  ["clears a Job's start time", (c) => c.kind === 'patch jobs/status'],
  ['resumes a Job', (c) => c.kind === 'patch jobs' && c.name === 'js-late-0' && !c.body.spec?.suspend],
  ['stores a restart in the state annotation', (c) => c.kind === 'patch jobsets' && stateOf(c.body).restarts === 1],
  ['stores a restart in the status', (c) => c.kind === 'patch jobsets/status' && c.body.status.restarts === 1],
  ['posts an Event', (c) => c.kind === 'create events' && c.body.reason.startsWith('Restart')],
  ['deletes a Job', (c) => c.kind === 'delete jobs'],
  ['removes a finalizer', (c) => c.kind === 'release jobs'],
  ['stores the final status', (c) => c.kind === 'patch jobsets/status' && c.body.status.terminalState],
  ['forces a pod out', (c) => c.kind === 'delete pods', lifeOnADeadNode],
  [
    'deletes the JobSet for its TTL',
    (c) => c.kind === 'delete jobsets',
    async (scene) => (await wholeLife(scene, { spec: { ttlSecondsAfterFinished: 0 } })).untilDeleted(),
  ],
];

const CASES = WRITES.flatMap(([write, isTheWrite, life = wholeLife]) =>
  ['before', 'after'].map((moment) => ({ name: `just ${moment} it ${write}`, moment, isTheWrite, life })),
);

const TIMEOUT_MS = 400_000;

/**
 * One kill serves every case. Each JobSet runs up to its write, and from then on the worker gets no answer about
 * it, so that for this JobSet the worker dies at that very point.
 */
async function killAtEachWrite() {
  const site = await Site.open(sandbox().info, { proxy: true, namespaces: CASES.length });
  const victim = site.workers[0]!;
  const begin = ({ moment, isTheWrite, life }: (typeof CASES)[number]) => {
    let arrive;
    const arrived = new Promise((resolve) => (arrive = resolve));
    const played = site.play(async (scene) => {
      // The first to arrive waits for all the others.
      scene.stream.patienceMs = TIMEOUT_MS / 2;
      const here = (call: Call) => call.namespace === scene.namespace && call.worker === victim.name;
      const { hits } = site.proxy.inject(
        (call) => here(call) && isTheWrite(call),
        async ({ forward }) => {
          site.proxy.inject(here, () => undefined, Infinity);
          if (moment === 'after') await forward();
          arrive();
        },
      );
      await life(scene);
      expect(hits).toHaveLength(1);
      expect(hits[0]!.code === undefined).toBe(moment === 'before');
    });
    return { played, settled: Promise.race([arrived, played]).catch(() => undefined) };
  };
  // A client gives up on a worker that does not answer, so the two cases that keep one waiting come last.
  const others = CASES.slice(2).map(begin);
  await Promise.all(others.map(({ settled }) => settled));
  const cases = [...CASES.slice(0, 2).map(begin), ...others];
  await Promise.all(cases.map(({ settled }) => settled));
  await victim.kill();
  await site.startWorker();
  return { site, plays: cases.map(({ played }) => played) };
}

describe('a JobSet ends as if undisturbed when the worker is killed', () => {
  let killing: ReturnType<typeof killAtEachWrite> | undefined;

  afterAll(async () => {
    const { site, plays = [] } = (await killing) ?? {};
    await Promise.allSettled(plays);
    await site?.close();
  }, TIMEOUT_MS);

  for (const [i, { name }] of CASES.entries()) {
    test(name, async () => void (await (await (killing ??= killAtEachWrite())).plays[i]), TIMEOUT_MS);
  }
});
