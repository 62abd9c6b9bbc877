/** A file's text, however an editor or a shell has saved it. */
import { isUtf8 } from 'node:buffer';
import whatwg from 'whatwg-encoding';
import { LineCounter } from 'yaml';
import { ManifestError } from '../errors.js';

/** All of C0 and C1 that YAML forbids. */
const CONTROL = /(?![\t\n\u0085])\p{Cc}/u;

export class SourceText {
  private readonly lines = new LineCounter();

  constructor(
    readonly file: string,
    readonly text: string,
  ) {
    this.lines.addNewLine(0);
    for (const { index } of text.matchAll(/\n/g)) this.lines.addNewLine(index + 1);
  }

  /** As `file:line:column`. */
  at(offset: number): string {
    const { line, col } = this.lines.linePos(offset);
    return `${this.file}:${line}:${col}`;
  }

  error(offset: number, message: string): ManifestError {
    return new ManifestError([`${this.at(offset)} ${message}`]);
  }
}

/** UTF-8, unless a byte-order mark says otherwise, as for kubectl. */
export function decode(file: string, bytes: Buffer): SourceText {
  const text = whatwg.decode(bytes, 'UTF-8').replace(/\r\n?/g, '\n');
  // A byte-order mark turns up on a later line when files are joined with `cat`.
  const source = new SourceText(file, text.replace(/^\ufeff/gm, ''));
  const control = source.text.search(CONTROL);
  const lost = control >= 0 || isUtf8(bytes) ? -1 : source.text.indexOf('\ufffd');
  if (lost >= 0) throw source.error(lost, 'this is not valid UTF-8; save the file as UTF-8');
  if (control < 0) return source;
  const code = source.text.charCodeAt(control).toString(16).toUpperCase().padStart(4, '0');
  const advice = code === '0000' ? '; if this is UTF-32, or UTF-16 with no byte-order mark, save it as UTF-8' : '';
  throw source.error(control, `the control character U+${code} is not allowed in YAML or JSON${advice}`);
}
