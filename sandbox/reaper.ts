/**
 * A process that kills what its parent leaves behind. It reads a line `+ID MARK` for each process group that starts
 * and `-ID` for each that ends. Its input ends when the parent does, even by SIGKILL.
 */
import { createInterface } from 'node:readline';
import { killMarked, signalGroup } from './process-groups.js';

const groups = new Map<number, string | undefined>();
for await (const line of createInterface({ input: process.stdin })) {
  const [id, mark] = line.slice(1).split(' ');
  if (line.startsWith('+')) groups.set(Number(id), mark);
  else groups.delete(Number(id));
}
for (const [id, mark] of groups) {
  signalGroup(id, 'SIGKILL');
  if (mark) killMarked(mark);
}
