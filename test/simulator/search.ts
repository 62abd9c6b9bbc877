/** Plays random histories in the simulator, and shrinks one that fails. A change here changes what each seed means. */
import fc from 'fast-check';
import { manifestOf, randomShape, restartingInPlace, type Shape } from '../soak/shape.js';
import { jobSet } from '../support/manifests.js';
import { Random } from '../support/random.js';
import { GANG_FAULTS } from './gang.js';
import type * as Simulator from './play.js';

const oneOf = (...choices: string[]) => fc.constantFrom(...choices);
const line = (...parts: (string | fc.Arbitrary<string>)[]) =>
  fc.tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part))).map((all) => all.join(' '));
const some = (...choices: string[]) =>
  fc.array(oneOf(...choices), { minLength: 1, maxLength: 4 }).map((all) => all.join(' '));

const job = oneOf('a-0', 'a', 'b-0', 'b', 'c', 'all');
const cascade = oneOf('Background', 'Foreground');
const requests = ['patch jobsets', 'patch jobsets/status', 'get jobsets', 'list pods'].concat(
  ['list', 'create', 'patch', 'delete'].map((verb) => `${verb} jobs`),
);

const WEIGHTED: [number, fc.Arbitrary<string>][] = [
  [12, line('fail', job)],
  [8, line('succeed', job)],
  [5, line('suspend')],
  [6, line('resume', oneOf('none', 'a', 'b'))],
  [4, line('signal', oneOf('restart', 'restart', 'suspend', 'resume', 'resume', 'cancel'))],
  [3, line('delete-job', job, cascade)],
  [1, line('delete', cascade)],
  [1, line('set deadline 20s')],
  [8, line('crash', oneOf('1s', '10s'))],
  [3, line('terminate')],
  [6, line('upgrade', oneOf('1s', '10s'))],
  [4, line('refuse', oneOf(...requests), oneOf('2s', '20s', '5m'))],
  [5, line('break-writes', some('0', '409', '429', '500'))],
  [5, line('break-signals', some('late', 'twice', 'lost'))],
  [3, line('stall-watch', oneOf('1s', '10s'))],
  [2, line('relist')],
  [2, line('hang')],
  [2, line('lose-node', oneOf('n0', 'n1'), '1m')],
  [2, line('blip-node', oneOf('n0', 'n1'))],
  [2, line(oneOf('stop-api-server', 'stop-temporal', 'break-logs', 'crash'), '50s')],
  [2, line('rotate-logs')],
  [1, line('skew-clocks', oneOf('1h', '-1h'))],
  [3, line('hook-answers', some('continue', 'avoid', 'avoid', 'hold', 'fail', 'throw', 'dawdle'))],
  [2, line('restart-with', oneOf('v2', 'v3'))],
  [1, line('wait 30s')],
];

/** Short waits put the next action between two steps of the workflow, or two requests of an activity. */
const wait = fc.oneof(fc.integer({ min: 0, max: 600 }), fc.integer({ min: 0, max: 6000 }));
const action = fc.oneof(...WEIGHTED.map(([weight, arbitrary]) => ({ weight, arbitrary })));

/** Virtual time is cheap, and reads of logs are not. */
const SLOWER = { 'progress-timeout': '40s', 'hold-on-failure': '20s' };
const slowed = ({ options, ...shape }: Shape) => ({
  ...shape,
  options: Object.fromEntries(Object.entries(options).map(([name, value]) => [name, SLOWER[name] ?? value])),
});

/** Most failures leave the pod standing, where it restarts in place. */
const inPlaceOf = (ms: number, action: string) => action.replace(/^fail/, ['fail', 'evict'][ms % 6] ?? 'fail-command');

/** Faults of one rank, each of which is over before the next. In half of the histories, something befalls the worker. */
function gangScripts(seed: number) {
  const free = { action: 'RestartJobSetAndIgnoreMaxRestarts', onJobFailureReasons: ['NodeLost', 'Disrupted'] };
  const failurePolicy = fc.record({
    maxRestarts: fc.constantFrom(0, 1, 10),
    restartStrategy: oneOf('BlockingRestart', 'Recreate'),
    rules: fc.constantFrom([], [free]),
  });
  const befalls =
    seed % 20 < 10
      ? line('wait 1ms')
      : fc.oneof(
          line(oneOf('crash', 'upgrade', 'stall-watch'), '1s'),
          line('terminate'),
          line('break-signals', some('late', 'twice')),
        );
  const round = fc.tuple(line('strike', oneOf(...GANG_FAULTS), oneOf('0', '1', '2', '3')), wait, befalls);
  return fc
    .tuple(failurePolicy, fc.integer({ min: 3, max: 5 }), fc.array(round, { minLength: 1, maxLength: 5 }))
    .map(([policy, replicas, rounds]) => {
      // A JobSet that ends does not wait for a node to be called NotReady, unless a rule depends on that.
      const options = { 'avoid-node-after': '1', 'hold-on-failure': '10m' };
      return {
        manifest: jobSet({ a: { replicas } }, { failurePolicy: policy, options }),
        actions: [
          'spread',
          'stop-pods-in 2s',
          'wait 40s',
          ...rounds.flatMap(([strike, ms, other]) => [strike, `wait ${ms}ms`, other, 'wait 3m']),
        ],
        timing: seed,
        maxHistoryEvents: seed % 40 === 7 ? 1 : 2000,
      };
    });
}

function scripts(seed: number): fc.Arbitrary<Simulator.Script> {
  if (seed % 10 === 7) return gangScripts(seed);
  const inPlace = seed % 5 === 2;
  const shape = slowed(randomShape(new Random(seed)));
  return fc.array(fc.tuple(wait, action), { maxLength: 20, size: 'max' }).map((steps) => ({
    manifest: manifestOf(inPlace ? restartingInPlace(shape) : shape),
    actions: steps.flatMap(([ms, action]) => [`wait ${ms}ms`, inPlace ? inPlaceOf(ms, action) : action]),
    timing: seed,
    maxHistoryEvents: seed % 4 === 0 ? 1 : 2000,
  }));
}

/** Gives the first history that fails, with as few actions as still show it. */
export async function search({ judge }: typeof Simulator, first: number, count: number, { shrink = true } = {}) {
  for (let seed = first; seed < first + count; seed++) {
    const passes = async (script) => (await judge(script)).problems.length === 0;
    const parameters = { seed, numRuns: 1, unbiased: true, endOnFailure: !shrink };
    const [script] = (await fc.check(fc.asyncProperty(scripts(seed), passes), parameters)).counterexample ?? [];
    if (!script) continue;
    const { problems, story } = await judge(script);
    const replay = `Seed ${seed} fails. Again: npm run simulate -- --seed ${seed} --count 1`;
    return {
      problems,
      actions: script.actions,
      report: [JSON.stringify(script.manifest), ...story(), ...problems, replay].join('\n'),
    };
  }
  return undefined;
}
