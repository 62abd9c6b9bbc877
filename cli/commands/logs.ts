import { type Command, InvalidArgumentError } from 'commander';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import type { LogLine, LogOptions } from '../../client/index.js';
import { clientCommand, type ClientFlags, withExamples } from '../flags.js';
import { nameOf, stillRunning, withSession } from '../session.js';
import { type Colors, colorsFor, note, printable } from '../terminal.js';

interface Flags extends ClientFlags, Omit<LogOptions, 'signal' | 'onUnreadable' | 'attempt'> {
  attempt?: Pick<LogOptions, 'attempt' | 'inPlace'>;
  timestamps?: boolean;
  raw?: boolean;
}

export function register(program: Command): void {
  const command = clientCommand(program, 'logs <name>', "Print the output of a JobSet's pods")
    .option('-f, --follow', 'go on, through restarts, until the JobSet has ended')
    .option('--tail <lines>', 'only so many of the earlier lines of each container; -1 for all', atLeast(-1))
    .option('--attempt <number>', 'only this attempt; of an earlier one, what was kept of its failed pods', attemptIn)
    .option('-r, --role <name>', 'only this role')
    .option('-i, --index <number>', 'only the Job with this index in its role', atLeast(0))
    .option('-c, --container <name>', 'only this container')
    .option('--timestamps', 'begin each line with its time')
    .option('--raw', 'print lines as they were written: no prefix, and control characters left in')
    .action(logs);
  withExamples(command, {
    'Follow every pod, through restarts': 'jobset logs train -f',
    'What the pod that brought down the first attempt wrote': 'jobset logs train --attempt 0',
    'The last lines of one Job': 'jobset logs train --role workers --index 3 --tail 20',
  });
}

function logs(name: string, flags: Flags): Promise<void> {
  return withSession(flags, async (session) => {
    const handle = session.client.handle(nameOf(name));
    const { signal } = session;
    if (flags.follow) session.ifInterrupted = stillRunning([handle]);
    const colors = colorsFor(process.stdout);
    const lines = handle.logs({
      ...flags,
      attempt: undefined,
      ...flags.attempt,
      tail: flags.tail === -1 ? undefined : flags.tail,
      signal,
      onUnreadable: ({ pod, container }, { message }) => note(`cannot read the log of ${pod}/${container}: ${message}`),
    });
    let attempt: number | undefined;
    for await (const line of lines) {
      if (attempt !== undefined && line.attempt > attempt) note(`--- attempt ${line.attempt} ---`);
      attempt = Math.max(attempt ?? 0, line.attempt);
      if (!process.stdout.write(`${formatLine(line, flags, colors)}\n`))
        await once(process.stdout, 'drain', { signal });
    }
    if (attempt === undefined && flags.tail !== 0) note('No output: no pod has written any, or the pods are gone.');
  });
}

const PALETTE = ['cyan', 'green', 'magenta', 'yellow', 'blue'] as const;

export function formatLine(line: LogLine, flags: Pick<Flags, 'raw' | 'timestamps'>, colors: Colors): string {
  const time = flags.timestamps ? `${line.time} ` : '';
  if (flags.raw) return time + line.text;
  const color = colors[PALETTE[(line.role.length + line.index) % PALETTE.length] ?? 'cyan'];
  const prefix = `${color(`[${line.pod}/${line.container}]`)} ${time}`;
  // A progress bar redraws itself after a carriage return, which would wipe out the prefix.
  const parts = stripVTControlCharacters(line.text).replace(/^\r+/, '').split(/\r+/);
  return parts.map((part) => prefix + printable(part)).join('\n');
}

/** As `history` gives it. */
function attemptIn(text: string): Flags['attempt'] {
  const [, attempt, inPlace] = /^(\d{1,9})(?:\.(\d{1,9}))?$/.exec(text) ?? [];
  if (!attempt)
    throw new InvalidArgumentError('Write a whole number, 0 or more, or one such as 0.2 for a restart in place.');
  return { attempt: Number(attempt), inPlace: inPlace ? Number(inPlace) : undefined };
}

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (/^-?\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Write a whole number, ${least} or more.`);
  };
}
