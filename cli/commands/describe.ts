import { type Command, Option } from 'commander';
import { forEach } from '../bulk.js';
import { clientCommand, type ClientFlags, withExamples } from '../flags.js';
import { dataWriter } from '../format/data.js';
import { describe } from '../format/describe.js';
import { nameOf, withSession } from '../session.js';
import { colorsFor, print } from '../terminal.js';

interface Flags extends ClientFlags {
  output?: 'json' | 'yaml';
}

export function register(program: Command): void {
  const summary = 'Show roles and Jobs, restarts, the last failure and what is awaited';
  const command = clientCommand(program, 'describe <names...>', summary)
    .addOption(new Option('-o, --output <format>', 'print the report as data').choices(['json', 'yaml']))
    .action(run);
  withExamples(command, {
    'See why it restarted, or why it is stuck': 'jobset describe train',
    'Read what it is waiting for in a script': 'jobset describe train -o json | jq .waitingFor',
  });
}

function run(names: string[], flags: Flags): Promise<void> {
  return withSession(flags, async ({ client, signal }) => {
    const write = flags.output && (await dataWriter(flags.output));
    let gap: string[] = [];
    await forEach(names, async (name) => {
      const handle = client.handle(nameOf(name));
      const [jobSet, report] = [await handle.get({ signal }), await handle.status({ signal })];
      print([...gap, ...(write ? [write(report)] : describe(jobSet, report, colorsFor(process.stdout), Date.now()))]);
      gap = flags.output === 'yaml' ? ['---'] : [''];
    });
  });
}
