/** Turns a seed into a JobSet, what happens to it, and how it must end. A change here changes what each seed means. */
import type { Cascade } from '../../model/api/requests.js';
import { FAULTS } from '../support/faults.js';
import { Random } from '../support/random.js';
import type { Door } from '../support/run.js';
import { type Counts, Oracle } from './oracle.js';
import { randomShape, restartingInPlace, type Shape } from './shape.js';

export type ProcessFault = 'kill' | 'freeze' | 'terminate' | 'upgrade';

export type Action =
  | { do: 'succeed'; job: string }
  /** The Jobs fail at the same moment. */
  | { do: 'fail'; jobs: string[] }
  /** Under `InPlaceRestart`: a command fails, and its pod stays. */
  | { do: 'failCommand'; job: string }
  | { do: 'suspend'; awaited: boolean }
  | { do: 'resume' | 'edit'; placement: string }
  | { do: 'resize'; role: number; pods: number }
  | { do: 'deleteJob'; job: string; cascade: Cascade }
  | { do: 'delete'; cascade: Cascade }
  /** `starve` lets no pod start, under a startup timeout. `expire` sets a deadline that has passed. */
  | { do: 'restart' | 'stop' | 'starve' | 'expire' | 'rest' | 'terminateWorkflow' }
  | { do: 'resetWorkflow'; point: number }
  | { do: 'breakWrites'; fault: keyof typeof FAULTS; times: number }
  | { do: 'delayWrite'; skip: number; ms: number }
  | { do: 'breakWatches'; how: 'cut' | 'flow' | 'expire'; ms: number }
  | { do: 'breakWorker'; how: ProcessFault }
  /** It lasts until it is named, and `ms` longer. */
  | { do: 'refuse'; request: string; ms: number };

/** `before` is what the status comes to once the earlier steps have taken effect. */
export type Step = Action & { before: Counts; pauseMs: number };

export interface History {
  seed: number;
  shape: Shape;
  door: Door;
  steps: Step[];
  end: Oracle['end'];
  counts: Counts;
}

/** Seeds come in blocks that share their workers. */
export const BLOCK = 50;
export const forcesContinueAsNew = (seed: number) => Math.floor(seed / BLOCK) % 4 === 1;
export const hasLongVersions = (seed: number) => Math.floor(seed / BLOCK) % 4 >= 1;

/** The first histories of a block have etcd restored under them. */
export const meetsRestore = (seed: number) => seed % BLOCK < 10;

const REFUSABLE = [
  ...['patch jobsets', 'patch jobsets', 'patch jobsets/status', 'patch jobsets/status'],
  ...['list pods', 'list jobs', 'create jobs', 'patch jobs', 'delete jobs'],
];

export function historyOf(seed: number): History {
  const random = new Random(seed);
  const shape = seed % 5 === 3 ? inPlaceOnly(randomShape(random)) : randomShape(random);
  const oracle = new Oracle(shape);
  const steps: Step[] = [];
  const take = (action: Action) => {
    steps.push({ ...action, before: oracle.counts(), pauseMs: random.pick([0, 0, 0, 50, 200, 800]) });
    foresee(oracle, action);
  };

  for (let left = random.between(3, 7); left > 0 && !oracle.end; left--) {
    if (random.chance(0.6)) take(randomFault(random));
    take(randomEvent(random, oracle));
  }
  if (!oracle.end && random.chance(0.4)) take({ do: 'rest' });
  if (!oracle.end && random.chance(0.3)) take(randomEnding(random, oracle));
  if (!oracle.end && oracle.suspended) take({ do: 'resume', placement: 'none' });
  while (!oracle.end) take({ do: 'succeed', job: random.pick(oracle.running) });
  return { seed, shape, door: random.pick(['client', 'kubectl']), steps, end: oracle.end, counts: oracle.counts() };
}

/** Without what turns a restart in place into a blocking one, at a time that the oracle cannot foresee. */
function inPlaceOnly(given: Shape): Shape {
  const shape = restartingInPlace(given);
  return { ...shape, options: { ...shape.options, 'in-place-timeout': '1h', 'avoid-node-after': 'off' } };
}

function randomEvent(random: Random, oracle: Oracle): Action {
  const { roles } = oracle.shape;
  const placement = random.pick(['a', 'b', 'none']);
  const job = random.pick(oracle.running);
  // In place, a pod that joins counts as a failure only if it comes after the barrier has lifted.
  const [joining, failCommand] = oracle.shape.inPlace ? [0, 12] : [1, 0];
  const kind = oracle.suspended
    ? random.weighted({ resume: 6, edit: 2, resize: joining, deleteJob: 1 })
    : random.weighted({
        fail: 6,
        succeed: 3,
        suspend: 4,
        restart: 1,
        resize: joining,
        deleteJob: 2 * joining,
        failCommand,
      });
  switch (kind) {
    case 'fail': {
      // Two failures that each restart the whole JobSet must cost one restart.
      const alike = oracle.running.filter((other) => oracle.actionFor(other) === oracle.actionFor(job));
      const together = oracle.actionFor(job).startsWith('RestartJobSet') && random.chance(0.4);
      return { do: 'fail', jobs: together ? alike : [job] };
    }
    case 'succeed':
    case 'failCommand':
      return { do: kind, job };
    case 'suspend':
      // Whether Jobs are discarded depends on whether the suspension is seen at all.
      return { do: kind, awaited: oracle.recreates || oracle.shape.inPlace || random.chance(0.5) };
    case 'resume':
    case 'edit':
      return { do: kind, placement };
    case 'resize':
      return { do: kind, role: random.between(0, roles.length - 1), pods: random.between(1, 2) };
    case 'deleteJob': {
      const any = random.pick(roles.flatMap((role) => oracle.jobsOf(role)));
      return { do: kind, job: any, cascade: random.pick(['background', 'foreground']) };
    }
    case 'restart':
      return { do: kind };
  }
}

function randomFault(random: Random): Action {
  const ms = random.pick([300, 1000, 3000]);
  const weights = {
    breakWrites: 5,
    delayWrite: 4,
    breakWatches: 4,
    breakWorker: 2,
    terminateWorkflow: 2,
    resetWorkflow: 1,
    refuse: 3,
  };
  const kind = random.weighted(weights);
  switch (kind) {
    case 'breakWrites':
      return {
        do: kind,
        fault: random.pick(Object.keys(FAULTS) as (keyof typeof FAULTS)[]),
        times: random.between(1, 4),
      };
    case 'delayWrite':
      return { do: kind, skip: random.between(0, 4), ms };
    case 'breakWatches':
      return { do: kind, how: random.pick(['cut', 'flow', 'expire']), ms };
    case 'breakWorker':
      return { do: kind, how: random.weighted({ kill: 4, freeze: 1, terminate: 1, upgrade: 6 }) };
    case 'refuse':
      return { do: kind, request: random.pick(REFUSABLE), ms };
    case 'resetWorkflow':
      return { do: kind, point: random.pick([0, 0.3, 0.6, 1]) };
    case 'terminateWorkflow':
      return { do: kind };
  }
}

function randomEnding(random: Random, oracle: Oracle): Action {
  const canStarve = !oracle.shape.inPlace && oracle.shape.roles.every(({ action }) => !action);
  const kind = oracle.suspended
    ? random.weighted({ delete: 3, stop: 1 })
    : random.weighted({ delete: 4, stop: 1, expire: 1, starve: canStarve ? 3 : 0 });
  return kind === 'delete' ? { do: kind, cascade: random.pick(['background', 'foreground', 'orphan']) } : { do: kind };
}

function foresee(oracle: Oracle, action: Action) {
  if (action.do === 'succeed') oracle.succeed(action.job);
  if (action.do === 'fail') oracle.fail(action.jobs[0]!);
  if (action.do === 'failCommand') oracle.failCommand();
  if (action.do === 'suspend') oracle.suspend();
  if (action.do === 'resume') oracle.suspended = false;
  if (action.do === 'restart') oracle.restart();
  if (action.do === 'stop') oracle.giveUp('Stopped');
  if (action.do === 'expire') oracle.giveUp('DeadlineExceeded');
  if (action.do === 'delete') oracle.end = 'deleted';
  while (action.do === 'starve' && !oracle.end) oracle.fail('a-0');
}
