import { type Command, Option } from 'commander';
import { clientCommand, type ClientFlags, withExamples } from '../flags.js';
import { dataWriter } from '../format/data.js';
import { history } from '../format/history.js';
import { nameOf, withSession } from '../session.js';
import { note, print } from '../terminal.js';

interface Flags extends ClientFlags {
  output?: 'json' | 'yaml';
}

export function register(program: Command): void {
  const command = clientCommand(program, 'history <name>', 'Show each attempt, and the root cause of each failure')
    .addOption(new Option('-o, --output <format>', 'print the attempts as data').choices(['json', 'yaml']))
    .action(run);
  withExamples(command, {
    'See what ended each attempt, with the last lines of the container': 'jobset history train',
    'List the nodes on which it failed': "jobset history train -o json | jq '.[].cause.node'",
  });
}

function run(name: string, flags: Flags): Promise<void> {
  return withSession(flags, async ({ client, signal }) => {
    const attempts = await client.handle(nameOf(name)).history({ signal });
    if (flags.output) print((await dataWriter(flags.output))(attempts));
    else if (attempts.length > 0) print(history(attempts, Date.now()));
    else note('No attempts are on record: the JobSet has not started, or Temporal no longer has its workflow.');
  });
}
