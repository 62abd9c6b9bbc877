/** Text on its way to a terminal. Data goes to standard output, and all else to standard error. */
import picocolors from 'picocolors';
import { printable } from '../model/text.js';

export type Colors = ReturnType<typeof picocolors.createColors>;

export { printable };

export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== 'dumb';
}

export function colorsFor(stream: NodeJS.WriteStream): Colors {
  return picocolors.createColors(isTerminal(stream) && !process.env.NO_COLOR);
}

/** Writes lines of data. The caller has made them printable. */
export function print(lines: string | string[]): void {
  const all = [lines].flat();
  if (all.length > 0) process.stdout.write(`${all.join('\n')}\n`);
}

/** Tells the user something that is not data. */
export function note(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}
