/** A file's text, however an editor or a shell has saved it. */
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

export function decode(file: string, bytes: Buffer): SourceText {
  const encoding = encodingOf(bytes);
  if (encoding === 'utf-32') throw new ManifestError([`${file}: is UTF-32 or not text at all; save it as UTF-8`]);
  // A byte-order mark turns up on a later line when files are joined with `cat`.
  const text = new TextDecoder(encoding)
    .decode(bytes)
    .replace(/\r\n?/g, '\n')
    .replace(/^\ufeff/gm, '');
  const source = new SourceText(file, text);
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw source.error(text.indexOf('\ufffd'), `this is not valid ${encoding.toUpperCase()}; save the file as UTF-8`);
  }
  const control = text.search(CONTROL);
  if (control < 0) return source;
  const code = text.charCodeAt(control).toString(16).toUpperCase().padStart(4, '0');
  throw source.error(control, `the control character U+${code} is not allowed in YAML or JSON`);
}

/** Without a byte-order mark, the zeros beside the first character tell, as that character is ASCII. */
function encodingOf(bytes: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' | 'utf-32' {
  const start = bytes.toString('hex', 0, 4);
  if (/^(0000|....0000)/.test(start)) return 'utf-32';
  if (/^(fffe|..00)/.test(start)) return 'utf-16le';
  return /^(feff|00)/.test(start) ? 'utf-16be' : 'utf-8';
}
