/** Separates what a program wrote from what launchers, progress bars and JSON loggers put around it. */

export type LogEntry = Readonly<{ time: string; text: string }>;

export type Line = Readonly<{
  at: number;
  text: string;
  /** The text without its prefixes. */
  body: string;
  /** The prefixes, which tell apart the processes that write at once. */
  writer: string;
  rank?: string;
}>;

const LINE_LENGTH = 2000;
/** One JSON record can unpack into many lines. */
const MOST_LINES = 2000;
const MOST_PREFIXES = 5;
/** These are the prefixes of PyTorch and torchrun, of mpirun and Horovod, of srun, and of Ray and vLLM. */
const PREFIX = /^(?:\[[a-z]+\d+\]:|\[[\d,]+\]<std(?:out|err)>:| {0,4}\d+:(?= |$)|\([^()]{0,100}pid=\d[^()]{0,60}\)) ?/;
/** A progress bar does not end its line, so the next thing written is glued to it. */
const BAR = /^.*\[\d[\d:]{3,8}<[^\]]{0,200}\]/;
const GROUP_MARGIN = /^ {2,20}[|+] /;
const JSON_FIELDS = /^(message|msg|event|error|err|exception|exc_info|exc_text|traceback|stack|stack_?trace)$/i;

function lineOf(at: number, text: string): Line {
  let [writer, body] = ['', text];
  for (let i = 0; i < MOST_PREFIXES; i++) {
    const prefix = PREFIX.exec(body)?.[0];
    const skipped = prefix ?? BAR.exec(body)?.[0];
    if (!skipped) break;
    writer += prefix?.trim() ?? '';
    body = body.slice(skipped.length);
  }
  // torchrun's prefix comes first and holds the local rank, so the last is the one that holds the global rank.
  const rank = [...writer.matchAll(/\[rank(\d+)\]/g)].at(-1)?.[1] ?? /\bRank (\d+)\]/.exec(body)?.[1];
  return { at, text, body: body.replace(GROUP_MARGIN, ''), writer, rank };
}

/** A JSON record becomes the lines that a plain logger would have written. */
function unpacked(text: string): string[] {
  const { body } = lineOf(0, text);
  if (!body.startsWith('{"')) return [text];
  try {
    const record = JSON.parse(body) as Record<string, unknown>;
    const level = record.level ?? record.levelname ?? record.severity;
    const said = Object.entries(record)
      .flatMap(([key, value]) => (JSON_FIELDS.test(key) && typeof value === 'string' ? [value.trimEnd()] : []))
      .join('\n');
    const whole = typeof level === 'string' ? `${level.toUpperCase()} ${said}` : said;
    return said ? whole.split('\n').map((line) => text.slice(0, -body.length) + line) : [text];
  } catch {
    return [text];
  }
}

export function linesOf(log: readonly LogEntry[]): Line[] {
  return log
    .flatMap(({ time, text }) => unpacked(text).map((each) => lineOf(Date.parse(time), each.slice(0, LINE_LENGTH))))
    .slice(-MOST_LINES);
}
