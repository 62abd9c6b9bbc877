import { type Command, Option } from 'commander';
import { clientCommand, type ClientFlags, withExamples } from '../flags.js';
import { dataWriter } from '../format/data.js';
import { history } from '../format/history.js';
import { nameOf, withSession } from '../session.js';
import { note, print, printable } from '../terminal.js';

interface Flags extends ClientFlags {
  output?: 'json' | 'yaml';
}

export function register(program: Command): void {
  const command = clientCommand(
    program,
    'history <name>',
    'Show each attempt, the cause of each failure, and where the time went',
  )
    .addOption(new Option('-o, --output <format>', 'print the attempts as data').choices(['json', 'yaml']))
    .action(run);
  withExamples(command, {
    'See what ended each attempt, with the last lines of the container': 'jobset history train',
    'List the nodes on which it failed': "jobset history train -o json | jq '.[].cause.node'",
  });
}

function run(name: string, flags: Flags): Promise<void> {
  return withSession(flags, async ({ client, signal }) => {
    const handle = client.handle(nameOf(name));
    if (flags.output) return print((await dataWriter(flags.output))(await handle.history({ signal })));
    const past = await handle.pastReports({ signal });
    const report = await handle.status({ signal }).catch((error: Error) => {
      if (error.name !== 'JobSetNotFoundError' || past.length === 0) throw error;
      note(error.message);
    });
    if (report?.time ?? report?.attempts.length) print(history(report, Date.now()));
    else if (report)
      note('No attempts are on record: the JobSet has not started, or Temporal no longer has its workflow.');
    for (const earlier of past.filter(({ uid }) => uid !== report?.uid)) {
      print([
        '',
        `An earlier JobSet of this name (${printable(earlier.uid)}), ${earlier.state}:`,
        ...history(earlier, Date.now()),
      ]);
    }
  });
}
