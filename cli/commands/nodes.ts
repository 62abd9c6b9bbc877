import { type Command, Option } from 'commander';
import { CommandError } from '../errors.js';
import { type OperatorFlags, ownNamespaceOption, withExamples, withOperatorFlags } from '../flags.js';
import { dataWriter } from '../format/data.js';
import { Table } from '../format/table.js';
import { age, span } from '../format/words.js';
import { note, print, printable } from '../terminal.js';

interface Flags extends OperatorFlags {
  ownNamespace: string;
  output?: 'json' | 'yaml';
}

export function register(program: Command): void {
  const command = withOperatorFlags(program.command('nodes'))
    .description('Show the nodes that runs have found at fault, and the evidence')
    .addOption(ownNamespaceOption())
    .addOption(new Option('-o, --output <format>', 'print them as data').choices(['json', 'yaml']))
    .allowExcessArguments(false)
    .action(list);
  command
    .command('forget <node>')
    .description('Clear the evidence against a node, as after its repair')
    .action((node: string) => forget(node, command.opts<Flags>()));
  withExamples(command, {
    'See which nodes runs keep off': 'jobset nodes',
    'Let runs use a node again': 'jobset nodes forget gpu-17',
  });
}

async function list(flags: Flags): Promise<void> {
  const { badNodes } = await import('../../worker/nodes.js');
  const nodes = await badNodes(flags);
  if (flags.output) return print((await dataWriter(flags.output))({ nodes }));
  if (nodes.length === 0) return note('No run holds anything against a node.');
  const now = Date.now();
  const rows = nodes.flatMap(({ node, avoidedBy, expiresAt, evidence }) => {
    const head = [
      node,
      avoidedBy === 'all' ? 'all namespaces' : avoidedBy.join(',') || 'none',
      span(Date.parse(expiresAt) - now),
    ];
    return evidence.map(({ namespace, name, at, failures, why }, i) => [
      ...head.map((cell) => (i === 0 ? cell : '')),
      `${namespace}/${name}`,
      age(at, now),
      failures > 1 ? `${why} (${failures} times)` : why,
    ]);
  });
  print(new Table().lines([['NODE', 'AVOIDED-BY', 'EXPIRES-IN', 'RUN', 'AGE', 'EVIDENCE'], ...rows]));
}

async function forget(node: string, flags: Flags): Promise<void> {
  const { forgetNode } = await import('../../worker/nodes.js');
  if (!(await forgetNode(flags, node)))
    throw new CommandError(`no run holds anything against the node ${printable(node)}`);
  print(`node/${printable(node)} forgotten`);
}
