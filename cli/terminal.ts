/** Text on its way to a terminal. Data goes to standard output, and all else to standard error. */
import picocolors from 'picocolors';

export type Colors = ReturnType<typeof picocolors.createColors>;

/** Control characters but the tab, and the marks that turn the direction of text. */
const UNPRINTABLE = /(?!\t)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Makes one line of another's text, which can then neither steer the terminal nor pass for a line of ours. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    if (character === '\n') return '\\n';
    return code > 0xff ? `\\u${code.toString(16)}` : `\\x${code.toString(16).padStart(2, '0')}`;
  });
}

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
