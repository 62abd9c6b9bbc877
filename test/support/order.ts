/** When things happened, as resource versions, which order the changes of all kinds. */
import { attemptOf } from './objects.js';
import type { Run } from './run.js';
import type { Kind } from './stream.js';

type Test = (object: any, type: string) => unknown;

/** Throws if nothing passes the test, so that no comparison holds for want of anything to compare. */
export function versions(run: Run, kind: Kind, target: string | undefined, test: Test) {
  const found = run.changes(kind, target).filter(({ object, type }) => test(object, type));
  if (found.length === 0) throw new Error(`no change of a ${kind} of ${target ?? run.name} passes ${String(test)}`);
  return found.map(({ version }) => version);
}

export const first = (run: Run, kind: Kind, target: string | undefined, test: Test) =>
  versions(run, kind, target, test)[0]!;

export const last = (run: Run, kind: Kind, target: string | undefined, test: Test) =>
  versions(run, kind, target, test).at(-1)!;

export const firstCreated = (run: Run, target?: string, attempt = 0) =>
  first(run, 'Job', target, (job, type) => type === 'ADDED' && attemptOf(job) === attempt);

/** The moment from which neither a Job nor a pod of that attempt was seen again. */
export const lastTrace = (run: Run, target?: string, attempt = 0) =>
  Math.max(...(['Job', 'Pod'] as const).map((kind) => last(run, kind, target, (each) => attemptOf(each) === attempt)));

/** Each state that a condition has been in, such as `True SuspendedJobs`. */
export function courseOf(run: Run, type: string) {
  const conditions = run.changes('JobSet').flatMap(({ object }) => object.status?.conditions ?? []);
  const states = conditions.filter((each) => each.type === type).map(({ status, reason }) => `${status} ${reason}`);
  return states.filter((state, i) => state !== states[i - 1]);
}
