/**
 * A process that kills what its parent leaves behind. It reads a line `+ID` for each process group that starts and
 * `-ID` for each that ends. Its input ends when the parent does, even by SIGKILL.
 */
import { createInterface } from 'node:readline';
import { signalGroup } from './process-groups.js';

const groups = new Set<number>();
for await (const line of createInterface({ input: process.stdin })) {
  if (line.startsWith('+')) groups.add(Number(line.slice(1)));
  else groups.delete(Number(line.slice(1)));
}
for (const id of groups) signalGroup(id, 'SIGKILL');
