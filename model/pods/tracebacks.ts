/** Reads Python's tracebacks, and takes from each chain of them the exception that explains it. */
import { type Finding, kindOf, messageOf } from './findings.js';
import type { Line } from './log-lines.js';

const FRAME_LINES = 6;
const LONGEST = 500;
const HEADER = /Traceback \(most recent call last\)(:| ─+╮)/;
const FRAME = /^[\s│]/;
const EXCEPTION = /^[A-Za-z_][\w.]*(: |:$|(Error|Exception|Interrupt|Exit|Empty|Iteration)$)/;
const CHAINED = /During handling of the above exception|The above exception was the direct cause/;
/** Python prints these and goes on, mostly while it tears down what a failure left half built. */
const IGNORED = /Exception ignored |Error in atexit|Error in sys\.excepthook|--- Logging error ---/;
/** Programs catch these to choose another way, so what goes wrong on that way is the error. */
const EXPECTED = /^(KeyError|AttributeError|StopIteration|ImportError|ModuleNotFoundError|_?queue\.Empty)\b/;
const CLEAN_UP = /, in _*(exit|del|close|clean_?up|shutdown|teardown|destroy)/;

type Traceback = Finding & Readonly<{ writer: string; frames: string[] }>;

const timeless = (text: string): string =>
  text.replace(/\d\d:\d\d:\d\d([.,]\d+)?/g, ({ length }) => '0'.repeat(length));

/**
 * The ranks of one container write at once, so a traceback is made of the lines of its writer. Whatever a logger puts
 * before both the header and the frames is left out, which spares knowing each logger's format.
 */
function linesUnder(header: Line, following: readonly Line[]): (Line & { offset: number })[] {
  const own = following.flatMap((line, offset) => (line.writer === header.writer ? [{ ...line, offset }] : []));
  const lead = timeless(header.body.slice(0, header.body.search(HEADER)));
  const isLed = ({ body }: Line): boolean => timeless(body.slice(0, lead.length)) === lead;
  if (!lead || !own.slice(0, 20).some((line) => isLed(line) && /^\s+File /.test(line.body.slice(lead.length))))
    return own;
  return own.filter(isLed).map((line) => ({ ...line, body: line.body.slice(lead.length) }));
}

function tracebackAt(lines: readonly Line[], start: number, header: Line): Traceback | undefined {
  const under = linesUnder(header, lines.slice(start + 1, start + LONGEST));
  const frames: Line[] = [];
  for (const [i, line] of under.entries()) {
    if (/^[\s~^│]*$/.test(line.body)) continue;
    if (FRAME.test(line.body)) frames.push(line);
    if (frames.length === 0 || !EXCEPTION.test(line.body)) continue;
    const { detail, error } = messageOf(line, under.slice(i + 1));
    const innermost = frames.findLast(({ body }) => /^\s+File /.test(body))?.body ?? '';
    return {
      start,
      end: start + 1 + (detail.at(-1) ?? line).offset,
      lines: [header, ...frames.slice(-FRAME_LINES), line, ...detail].map(({ text }) => text),
      error,
      kind: kindOf(error, [innermost, ...detail.map(({ body }) => body)], 'own'),
      rank: header.rank,
      isTraceback: true,
      writer: header.writer,
      frames: frames.map(({ body }) => body),
    };
  }
  return undefined;
}

/** An exception raised on purpose puts the earlier one in better words. Any other is a mishap of the clean-up. */
function chained(earlier: Traceback, link: Line, later: Traceback): Traceback {
  const onPurpose = link.body.includes('direct cause') || /^\s+raise /.test(later.frames.at(-1) ?? '');
  const inCleanUp = later.frames.some((frame) => CLEAN_UP.test(frame));
  const explains = later.kind !== 'echo' && !inCleanUp && (onPurpose || EXPECTED.test(earlier.error));
  if (!explains && earlier.kind !== 'echo') {
    const lines = [...earlier.lines.slice(-FRAME_LINES - 5), link.text, later.error];
    return { ...earlier, end: later.end, lines };
  }
  const kind = earlier.kind === 'peer' && later.kind === 'own' ? 'peer' : later.kind;
  return { ...later, start: earlier.start, kind, lines: [earlier.error, link.text, ...later.lines] };
}

export function tracebacksIn(lines: readonly Line[]): Finding[] {
  const found: Traceback[] = [];
  for (const [start, header] of lines.entries()) {
    const traceback = HEADER.test(header.body) ? tracebackAt(lines, start, header) : undefined;
    if (!traceback) continue;
    const before = lines
      .slice(Math.max(0, start - 50), start)
      .filter(({ writer, body }) => writer === header.writer && body.trim());
    const link = before.slice(-2).find(({ body }) => CHAINED.test(body));
    const at = found.findLastIndex(({ writer }) => writer === header.writer);
    const earlier = found[at];
    if (earlier && link) found[at] = chained(earlier, link, traceback);
    else if (IGNORED.test(`${before.at(-1)?.body} ${header.body}`)) found.push({ ...traceback, kind: 'echo' });
    else found.push(traceback);
  }
  return found;
}
