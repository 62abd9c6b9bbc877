import { type Command, InvalidArgumentError, Option } from 'commander';
import type { JobSet, ListOptions } from '../../client/index.js';
import { forEach } from '../bulk.js';
import { CommandError, Exit } from '../errors.js';
import { clientCommand, type ClientFlags, withExamples } from '../flags.js';
import { dataWriter, printObjects } from '../format/data.js';
import { hasSteps, header, type ListStyle, row, standingOf, STATES } from '../format/list.js';
import { Table } from '../format/table.js';
import { nameOf, reference, type Session, withSession } from '../session.js';
import { note, print } from '../terminal.js';

interface Flags extends ClientFlags {
  allNamespaces?: boolean;
  selector?: string;
  state?: string[];
  watch?: boolean;
  output?: 'wide' | 'json' | 'yaml' | 'name';
  headers: boolean;
}

export function register(program: Command): void {
  const command = clientCommand(program, 'get [names...]', 'List JobSets, or show the named ones')
    .alias('list')
    .option('-A, --all-namespaces', 'every namespace that the workers serve')
    .option('-l, --selector <labels>', 'only those with these labels, such as team=vision,tier!=test')
    .option('--state <states>', 'only those in these states, such as failed,held', parseStates)
    .option('-w, --watch', 'then print each change')
    .addOption(new Option('-o, --output <format>', 'the format').choices(['wide', 'json', 'yaml', 'name']))
    .option('--no-headers', "leave out the table's first line")
    .action((names: string[], flags: Flags) => get(names.map(nameOf), flags));
  withExamples(command, {
    'List the JobSets of every namespace': 'jobset get -A',
    'Print one with its status': 'jobset get train -o yaml',
    'Delete those of a sweep that failed': 'jobset get -l sweep=lr --state failed -o name | xargs -r jobset delete',
    "Watch a team's JobSets": 'jobset get -l team=vision -w',
  });
}

function parseStates(list: string, earlier: string[] = []): string[] {
  const states = list.split(',').map((word) => {
    const state = STATES.find((each) => each.toLowerCase() === word.trim().toLowerCase());
    if (!state) throw new InvalidArgumentError(`The states are ${STATES.join(', ')}.`);
    return state;
  });
  return [...earlier, ...states];
}

function isWanted(jobSet: JobSet, { state }: Flags): boolean {
  return state?.includes(standingOf(jobSet)[0]) ?? true;
}

async function get(names: string[], flags: Flags): Promise<void> {
  if (names.length > 0 && (flags.allNamespaces || flags.state || flags.selector !== undefined)) {
    throw new CommandError('a name cannot be given together with -A, -l or --state', Exit.usage);
  }
  if (names.length > 1 && flags.watch) throw new CommandError('--watch takes at most one name', Exit.usage);
  await withSession(flags, async (session) => {
    const { client, signal } = session;
    const selection = { allNamespaces: flags.allNamespaces, labelSelector: flags.selector, name: names[0], signal };
    if (flags.watch) return watch(session, selection, flags);
    const found: JobSet[] = [];
    if (names.length > 0) {
      const read = forEach(names, async (name) => void found.push(await client.handle(name).get({ signal })));
      return read.finally(() => (found.length > 0 ? show(found, names.length === 1, flags) : undefined));
    }
    for await (const jobSet of client.list(selection)) if (isWanted(jobSet, flags)) found.push(jobSet);
    if (found.length === 0) note(`No JobSets found${flags.allNamespaces ? '' : ` in namespace ${client.namespace}`}.`);
    await show(found, false, flags);
  });
}

async function show(items: JobSet[], single: boolean, flags: Flags): Promise<void> {
  if (flags.output === 'json' || flags.output === 'yaml') {
    return printObjects(items, single, flags.output);
  }
  if (flags.output === 'name') return print(items.map(({ metadata }) => reference(metadata)));
  const style = { ...styleOf(flags), steps: items.some(hasSteps) };
  const rows = items.map((jobSet) => row(jobSet, style, Date.now()));
  print(new Table().lines(flags.headers && rows.length > 0 ? [header(style), ...rows] : rows));
}

async function watch({ client, signal }: Session, selection: ListOptions, flags: Flags): Promise<void> {
  if (selection.name !== undefined) await client.handle(selection.name).get({ signal });
  const { output } = flags;
  const write = output === 'json' || output === 'yaml' ? await dataWriter(output) : undefined;
  const printRow = rowPrinter(flags);
  for await (const { type, jobSet } of client.watch(selection)) {
    if (!isWanted(jobSet, flags)) continue;
    if (write) print(output === 'yaml' ? ['---', write(jobSet)] : write(jobSet));
    else if (output === 'name') print(reference(jobSet.metadata));
    else printRow(jobSet, type === 'DELETED');
  }
}

/** Leaves out a row that tells nothing new, and prints together those that came together, so that they line up. */
function rowPrinter(flags: Flags): (jobSet: JobSet, deleted: boolean) => void {
  let style: ListStyle | undefined;
  const table = new Table();
  const shown = new Map<string, string>();
  const pending: [jobSet: JobSet, deleted: boolean][] = [];
  const printPending = (): void => {
    const rows: string[][] = [];
    if (!style) {
      style = { ...styleOf(flags), steps: pending.some(([jobSet]) => hasSteps(jobSet)) };
      // Room for the longest state, so that later rows keep to the columns.
      table.lines([header(style).map((title) => (title === 'STATE' ? 'Restarting' : title))]);
      if (flags.headers) rows.push(header(style));
    }
    for (const [jobSet, deleted] of pending.splice(0)) {
      const ageless = row(jobSet, style, 0, deleted).join('\n');
      if (shown.get(jobSet.metadata.uid) === ageless) continue;
      if (deleted) shown.delete(jobSet.metadata.uid);
      else shown.set(jobSet.metadata.uid, ageless);
      rows.push(row(jobSet, style, Date.now(), deleted));
    }
    print(table.lines(rows));
  };
  return (jobSet, deleted) => {
    if (pending.push([jobSet, deleted]) === 1) setImmediate(printPending);
  };
}

function styleOf({ allNamespaces, output }: Flags): ListStyle {
  return { allNamespaces, wide: output === 'wide' };
}
