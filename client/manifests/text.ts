/** A file's text, however an editor or a shell has saved it. */
import { isUtf8 } from 'node:buffer';
import whatwg from 'whatwg-encoding';
import { ManifestError } from './error.js';

/** All of C0 and C1 that YAML forbids. */
const CONTROL = /(?![\t\n\u0085])\p{Cc}/u;

export class SourceText {
  private readonly lineStarts = [0];

  constructor(
    readonly file: string,
    readonly text: string,
  ) {
    for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', end + 1)) this.lineStarts.push(end + 1);
  }

  /** As `file:line:column`. */
  at(offset: number): string {
    let [line, after] = [0, this.lineStarts.length];
    while (after - line > 1) {
      const middle = (line + after) >> 1;
      if ((this.lineStarts[middle] ?? 0) <= offset) line = middle;
      else after = middle;
    }
    return `${this.file}:${line + 1}:${offset - (this.lineStarts[line] ?? 0) + 1}`;
  }

  error(offset: number, message: string): ManifestError {
    return new ManifestError([`${this.at(offset)} ${message}`]);
  }
}

/** UTF-8, unless a byte-order mark says otherwise, as for kubectl. */
export function decode(file: string, bytes: Buffer): SourceText {
  // A byte-order mark turns up on a later line when files are joined with `cat`.
  const source = new SourceText(
    file,
    whatwg
      .decode(bytes, 'UTF-8')
      .replace(/\r\n?/g, '\n')
      .replace(/^\ufeff/gm, ''),
  );
  const control = source.text.search(CONTROL);
  const lost = control >= 0 || isUtf8(bytes) ? -1 : source.text.indexOf('\ufffd');
  if (lost >= 0) throw source.error(lost, 'this is not valid UTF-8; save the file as UTF-8');
  if (control < 0) return source;
  const code = source.text.charCodeAt(control).toString(16).toUpperCase().padStart(4, '0');
  const advice = code === '0000' ? '; if this is UTF-32, or UTF-16 with no byte-order mark, save it as UTF-8' : '';
  throw source.error(control, `the control character U+${code} is not allowed in YAML or JSON${advice}`);
}
