/** Holds today's reader of histories to what a release reported of its own. */
import { followRuns } from '../../model/handover/read.js';
import { entriesOf } from '../../temporal/history.js';
import type { RecordedRun } from '../support/histories.js';
import { jobSetRunsOf, readReports } from './file.js';

/** The reader knows when a run was told of something, but not after which of its next steps it drew the conclusion. */
const TOLERANCE_MS = 3000;

export function entriesIn({ workflowId, runId, history }: RecordedRun) {
  const taskQueue = history.events![0]!.workflowExecutionStartedEventAttributes!.taskQueue!.name!;
  const client: any = {
    options: { loadedDataConverter: { payloadCodecs: [] } },
    workflow: { getHandle: () => ({ fetchHistory: () => Promise.resolve(history) }) },
    workflowService: { describeWorkflowExecution: () => ({ executionConfig: { taskQueue: { name: taskQueue } } }) },
  };
  return entriesOf(client, { taskQueue, workflowId, runId });
}

/** `partly`: the release reported fewer fields than we do. */
function* differences(was, is, path: string, partly: boolean): Iterable<string> {
  if (Array.isArray(was) && was.length !== is?.length) return yield `${path} has ${is?.length} for ${was.length}`;
  if (typeof was === 'object' && typeof is === 'object') {
    for (const key of Object.keys(partly ? was : { ...was, ...is }))
      yield* differences(was[key], is[key], `${path}.${key}`, partly);
    return;
  }
  const apart = /\.seconds\w+$/.test(path)
    ? (was - is) * 1000
    : /(At|\.at|from|until)$/.test(path)
      ? Date.parse(was) - Date.parse(is)
      : NaN;
  if (was !== is && !(Math.abs(apart) <= TOLERANCE_MS))
    yield `${path} is ${JSON.stringify(is)} for ${JSON.stringify(was)}`.slice(0, 200);
}

/** The releases gave the starts in place of the same pods no numbers. */
function numbered({ attempts, logs }) {
  const all: any[] = [];
  for (const entry of attempts) {
    const last = all.at(-1);
    all.push(
      last?.restartedInPlace && last.attempt === entry.attempt ? { ...entry, inPlace: (last.inPlace ?? 0) + 1 } : entry,
    );
  }
  return { attempts: all, logs };
}

/** Cuts each history after each of its workflow tasks, as an upgrade might, and gives what is read wrongly. */
export async function misread(release: string) {
  const reports = readReports(release);
  const found: string[] = [];
  let [compared, offByOne] = [0, 0];
  for (const [number, run] of jobSetRunsOf(release).entries()) {
    const entries = await entriesIn(run);
    const tasks = entries.filter(({ kind }) => kind === 'task');
    for (const [i, task] of tasks.entries()) {
      const report = reports[number]![task.id - 1];
      // The task that continues as new decides nothing, and the next run's input is read in its place.
      if (
        !report ||
        (i + 1 === tasks.length && run.history.events!.at(-1)!.workflowExecutionContinuedAsNewEventAttributes)
      )
        continue;
      const { checkpoint } = await followRuns(
        entries
          .filter(({ id }) => id < (tasks[i + 1]?.id ?? Infinity))
          .filter((each) => each.id <= task.id || each.kind === 'call' || 'local' in each),
        () => Promise.resolve([]),
      );
      const { attempts = [], logs = [] } = JSON.parse(JSON.stringify(checkpoint ?? {}));
      const differ = (from) => [...differences(numbered(from), { attempts, logs }, '', release === '43580ce')][0];
      // A task may end between a step and its conclusion, so the reader may be one task ahead or behind, but not at the end.
      const beside =
        i + 1 < tasks.length
          ? [tasks[i - 1], tasks[i + 1]].flatMap((each) => reports[number]![(each?.id ?? 0) - 1] ?? [])
          : [];
      const isOff = Boolean(differ(report));
      const first = isOff && beside.every(differ) && differ(report);
      offByOne += Number(isOff);
      compared++;
      if (first) found.push(`run ${number}, event ${task.id}${i + 1 === tasks.length ? ' (last)' : ''}: ${first}`);
    }
  }
  return { compared, offByOne, found };
}
