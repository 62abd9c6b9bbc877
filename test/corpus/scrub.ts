/** Takes out of a history what tells of the machine and the build. Replay needs none of it. */
import { homedir, hostname, tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { RecordedRun } from '../support/histories.js';
import { bytesOf } from './file.js';

const DROPPED =
  'identity stackTrace binaryChecksum workerVersion meteringMetadata requestId taskId prevAutoResetPoints';

export function scrub(run: RecordedRun) {
  const visit = (part) => {
    if (typeof part !== 'object' || part === null || ArrayBuffer.isView(part)) return;
    for (const key of DROPPED.split(' ')) delete part[key];
    // A worker names its sticky queue after its process and its machine.
    if (part.taskQueue?.normalName) part.taskQueue = { name: part.taskQueue.normalName };
    Object.values(part).forEach(visit);
  };
  visit(run.history);
  return run;
}

export function machineTraceIn(run: RecordedRun) {
  const checkout = fileURLToPath(new URL('../..', import.meta.url));
  const bytes = bytesOf(run);
  return [`@${hostname()}`, `${homedir()}/`, `${tmpdir()}/`, checkout, 'node_modules'].find((t) => bytes.includes(t));
}
