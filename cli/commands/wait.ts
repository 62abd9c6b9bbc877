import { type Command, InvalidArgumentError, Option } from 'commander';
import { GOALS, type Predicate, type WaitGoal } from '../../client/goals.js';
import { forAll, handlesOf, requireOneWay, type SelectorFlag, selectorOption } from '../bulk.js';
import { CommandError, Exit } from '../errors.js';
import { clientCommand, type ClientFlags, timeoutOption, withExamples } from '../flags.js';
import { outliveReader } from '../pipes.js';
import { noteHold, reference, stillRunning, withSession } from '../session.js';

interface Flags extends ClientFlags, SelectorFlag {
  for: WaitGoal | Predicate | 'Deleted';
  timeout?: number;
}

const WORDS = [...(Object.keys(GOALS) as WaitGoal[]), 'Deleted' as const];
const CHOICES = `${WORDS.join(', ').toLowerCase()}, or condition=TYPE[=False]`;

export function register(program: Command): void {
  const command = clientCommand(program, 'wait [names...]', 'Wait until JobSets complete, or reach another state')
    .addOption(selectorOption())
    .addOption(new Option('--for <goal>', CHOICES).default('Completed', 'completed').argParser(parseGoal))
    .addOption(timeoutOption('give up after this long, such as 90s or 1h30m; 0 looks once', 0))
    .action(wait);
  withExamples(command, {
    'Exit 0 if it completes, 100 if it fails, 101 after two hours, 103 if it is deleted':
      'jobset wait train --timeout 2h',
    'Wait until all its Jobs are ready': 'jobset wait train --for ready',
    'Wait until all of a sweep have ended, either way': 'jobset wait -l sweep=lr --for finished',
    'As with kubectl': 'jobset wait jobset/train --for condition=Suspended',
  });
}

export function parseGoal(text: string): Flags['for'] {
  const lower = text.toLowerCase();
  const [, type, status = 'true'] = /^condition=([\w./-]+)(?:=(true|false))?$/.exec(lower) ?? [];
  // A JobSet has no conditions called Ready or Running, so waiting for one as in kubectl could never end well.
  const name = type === undefined ? lower : status === 'true' && type !== 'suspended' ? type : '';
  const word = WORDS.find((goal) => [name, `${name}d`].includes(goal.toLowerCase()));
  if (word) return word;
  if (type === undefined) throw new InvalidArgumentError(`The goals are ${CHOICES}.`);
  return ({ conditions }) => conditions.some((c) => c.type.toLowerCase() === type && c.status.toLowerCase() === status);
}

function wait(names: string[], { for: goal, timeout, ...flags }: Flags): Promise<void> {
  requireOneWay(names, flags);
  outliveReader();
  return withSession(flags, async (session) => {
    const handles = await handlesOf(session, names, flags);
    // A mistyped label must not pass for work that is done.
    if (handles.length === 0 && goal !== 'Deleted') throw new CommandError('', Exit.notFound);
    session.ifInterrupted = stillRunning(handles);
    const options = { signal: session.signal, timeoutMs: timeout, onHold: noteHold };
    await forAll(handles, async (handle) => {
      if (goal === 'Deleted') await handle.wait({ ...options, for: goal });
      else await handle.wait({ ...options, for: goal });
      return `${reference(handle)} ${typeof goal === 'string' ? goal.toLowerCase() : 'condition met'}`;
    });
  });
}
