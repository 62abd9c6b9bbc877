/** Reads a container's log, which was asked for with timestamps. */
import { KubeError } from './errors.js';

/** A container that never writes a line end must not fill our memory. */
const LONGEST_LINE = 1 << 20;

export const STAMP = /^(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.(\d{1,9}))?(Z|[+-][\d:]{5}) /;

/** Times get nine decimals, so that they compare as text. */
export async function* stampedLines(chunks: AsyncIterable<string>): AsyncGenerator<{ time: string; text: string }> {
  let time = '';
  const parse = (line: string): { time: string; text: string } => {
    const stamp = STAMP.exec(line);
    if (stamp) time = `${stamp[1]}.${(stamp[2] ?? '').padEnd(9, '0')}${stamp[3]}`;
    // A kubelet that has lost the container says so in the body of a success.
    if (!time) throw new KubeError({ code: 400, message: line.slice(0, 500) });
    return { time, text: line.slice(stamp?.[0].length).replace(/\r$/, '') };
  };
  let rest = '';
  for await (const chunk of chunks) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    if (rest.length > LONGEST_LINE) [lines[lines.length], rest] = [rest, ''];
    for (const line of lines) yield parse(line);
  }
  if (rest) yield parse(rest);
}
