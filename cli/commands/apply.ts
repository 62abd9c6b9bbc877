import { type Command, Option } from 'commander';
import type { AppliedJobSet, JobSetReport } from '../../client/index.js';
import { forAll, forEach, Progress } from '../bulk.js';
import { CommandError, Exit } from '../errors.js';
import {
  type AgentFlags,
  agentOption,
  noInPlaceOption,
  clientCommand,
  type ClientFlags,
  repeated,
  timeoutOption,
  withExamples,
} from '../flags.js';
import { printObjects } from '../format/data.js';
import type { Input } from '../inputs.js';
import { outliveReader } from '../pipes.js';
import { ProgressView } from '../progress-view.js';
import { noteHold, reference, type Session, stillRunning, where, withSession } from '../session.js';
import { note, print } from '../terminal.js';

interface Flags extends AgentFlags, ClientFlags {
  filename: string[];
  restart?: boolean;
  wait?: boolean;
  watch?: boolean;
  dryRun?: 'server' | 'client';
  cron?: string;
  timeout?: number;
  output?: 'name' | 'json' | 'yaml';
}

export function register(program: Command): void {
  const dryRun = new Option('--dry-run [where]', 'only check: here, or also by the cluster');
  const command = clientCommand(program, 'apply', 'Create JobSets from manifests, or change them')
    .requiredOption('-f, --filename <file>', 'a file, a folder, or - for standard input; may be repeated', repeated)
    .addOption(new Option('--restart', 'restart those that exist, with the templates given here').conflicts('cron'))
    .addOption(agentOption())
    .addOption(noInPlaceOption())
    .option('--wait', 'wait until they have ended')
    .addOption(new Option('--no-wait').hideHelp())
    .option('-w, --watch', 'wait, and show the progress of each role')
    .addOption(timeoutOption('stop waiting after this long, such as 90s or 1h30m'))
    .addOption(dryRun.choices(['client', 'server']).preset('client').conflicts(['wait', 'watch']))
    .addOption(new Option('--cron <expression>', 'run them on a schedule, in UTC').conflicts(['wait', 'watch']))
    .addOption(new Option('-o, --output <format>', 'print this, for a script').choices(['name', 'json', 'yaml']))
    .action(apply);
  withExamples(command, {
    'Run a JobSet and follow it to its end': 'jobset apply -f train.yaml --watch',
    'In a script: exit 0 if it completes, 100 if it fails, 101 after two hours':
      'jobset apply -f train.yaml --wait --timeout 2h',
    'Learn the name that generateName gave': 'name=$(jobset apply -f trial.yaml -o name)',
    "Get the cluster's verdict and change nothing": 'jobset apply -f train.yaml --dry-run=server',
    'Bring a new image into a JobSet that runs or is held': 'jobset apply -f train.yaml --restart',
    'Run it every night': 'jobset apply -f train.yaml --cron "0 2 * * *"',
  });
}

async function apply(flags: Flags): Promise<void> {
  if (flags.timeout !== undefined && !flags.wait && !flags.watch) {
    throw new CommandError('--timeout needs --wait or --watch', Exit.usage);
  }
  const { cron, output } = flags;
  const format = output === 'name' ? undefined : output;
  if (format && cron !== undefined) throw new CommandError(`a schedule has no -o ${format}; use -o name`, Exit.usage);
  const { checkAll, explained, inputsOf, placementOf, readJobSets } = await import('../inputs.js');
  const inputs = await inputsOf(await readJobSets(flags.filename, flags), placementOf(flags), cron !== undefined);
  const objects: object[] = [];
  const tell = ({ manifest }: Input, outcome: string, object: object = manifest): void => {
    const name = `${cron === undefined ? 'jobset' : 'schedule'}/${manifest.metadata.name}`;
    if (format) objects.push(object);
    (format ? note : print)(output === 'name' ? name : `${name} ${outcome}`);
  };
  const printAll = (): Promise<void> | undefined => format && printObjects(objects, inputs.length === 1, format);
  if (flags.dryRun === 'client') {
    for (const input of inputs) tell(input, 'valid (dry run)');
    return printAll();
  }

  outliveReader();
  await withSession(flags, async (session) => {
    const { client, signal } = session;
    const { restart } = flags;
    // A refusal by the cluster must not leave some of several applied.
    if (flags.dryRun || inputs.length > 1) {
      const progress = new Progress(inputs.length, 'checked');
      const checked = await checkAll(inputs, ({ sample }) =>
        client.apply(sample, { dryRun: true, restart, signal }).finally(() => progress.count()),
      ).finally(() => progress.close());
      if (flags.dryRun) {
        checked.forEach(warn);
        inputs.forEach((input, i) =>
          tell(input, `${cron === undefined ? checked[i]?.verdict : 'valid'} (server dry run)`),
        );
        return printAll();
      }
    }
    session.ifInterrupted = 'Interrupted. Some of it may have been applied; applying it again is safe.';
    const handles: AppliedJobSet[] = [];
    // One at a time, since a queue such as Kueue's goes by the order of creation.
    await forEach(inputs, async (input) => {
      if (cron === undefined) {
        const handle = await explained(input, client.apply(input.manifest, { restart, signal }));
        handles.push(handle);
        warn(handle);
        tell(input, handle.verdict + where(handle, flags), format && (await handle.get({ signal })));
      } else {
        const schedule = await explained(input, client.schedule(input.manifest, { cron, signal }));
        tell(input, schedule.verdict + where(schedule, flags));
        note(`Manage it in Temporal: temporal schedule describe --schedule-id ${schedule.scheduleId}`);
      }
    }).finally(() => (objects.length > 0 ? printAll() : undefined));
    if (flags.wait || flags.watch) await awaitAll(session, handles, flags);
  });
}

function warn(handle: AppliedJobSet): void {
  for (const warning of handle.warnings) note(`warning: ${reference(handle)}: ${warning}`);
}

async function awaitAll(session: Session, handles: AppliedJobSet[], { watch, timeout, output }: Flags): Promise<void> {
  session.ifInterrupted = stillRunning(handles);
  const view = watch ? new ProgressView() : undefined;
  if (view) session.note = (line) => view.note(line);
  const options = { signal: session.signal, timeoutMs: timeout, onHold: view ? undefined : noteHold };
  const showUntilCompleted = (report: JobSetReport): boolean => {
    view?.show(report);
    return report.state === 'Completed';
  };
  const results = handles.map((handle) => handle.wait({ ...options, for: view ? showUntilCompleted : 'Completed' }));
  // Nothing else may write to the terminal while the view redraws it.
  if (view) await Promise.allSettled(results).finally(() => view.close());
  await forAll(results, async (result) => {
    const line = `${reference(await result)} completed`;
    return output ? void note(line) : line;
  });
}
