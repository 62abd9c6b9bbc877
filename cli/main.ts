#!/usr/bin/env node
/** The `jobset` command. A command's file loads what is heavy inside its action, so that the others start fast. */
import { Command, CommanderError } from 'commander';
import { createRequire } from 'node:module';
import { Exit, reportError } from './errors.js';
import { withExamples } from './flags.js';
import { guardOutput } from './pipes.js';
import { print } from './terminal.js';

/** In the order of the help. */
const groups: Record<string, Promise<{ register(program: Command): void }>[]> = {
  'Run JobSets:': [
    import('./commands/apply.js'),
    import('./commands/get.js'),
    import('./commands/describe.js'),
    import('./commands/wait.js'),
    import('./commands/logs.js'),
    import('./commands/history.js'),
    import('./commands/report.js'),
    import('./commands/control.js'),
    import('./commands/delete.js'),
  ],
  'Check manifests, with no server:': [import('./commands/lint.js'), import('./commands/render.js')],
  'Try it on this machine:': [import('./commands/demo.js'), import('./commands/sandbox.js')],
  'Operate:': [
    import('./commands/install.js'),
    import('./commands/worker.js'),
    import('./commands/agent.js'),
    import('./commands/nodes.js'),
    import('./commands/doctor.js'),
    import('./commands/uninstall.js'),
  ],
};

/** As in kubectl, flags may come before the command's name. Every flag that commands share takes a value. */
function commandFirst(args: string[]): string[] {
  let at = 0;
  for (
    let flag;
    (flag = /^(-n|--(?:namespace|kubeconfig|context|via|task-queue|temporal-\w+|codec)\b)(.*)/.exec(args[at] ?? ''));
  ) {
    at += flag[2] ? 1 : 2;
  }
  return [...args.slice(at, at + 1), ...args.slice(0, at), ...args.slice(at + 1)];
}

/** Rewrites the spellings of kubectl that commander does not know: `-o=json`, `--wait=true` and `--wait=false`. */
function respell(arg: string): string[] {
  const wait = /^--wait=(true|false)$/.exec(arg);
  if (wait) return [wait[1] === 'true' ? '--wait' : '--no-wait'];
  return /^-[a-z]=/i.test(arg) ? [arg.slice(0, 2), arg.slice(3)] : [arg];
}

async function main(args: string[]): Promise<void> {
  const program = new Command('jobset').description('Kubernetes JobSets as durable Temporal workflows').exitOverride();
  for (const [heading, commands] of Object.entries(groups)) {
    program.commandsGroup(heading);
    for (const command of await Promise.all(commands)) command.register(program);
  }
  const { version } = createRequire(import.meta.url)('temporal-jobset/package.json') as { version: string };
  program.version(version, '-V, --version', 'print the version').commandsGroup('Other:');
  program
    .command('version')
    .description('Print the version')
    .action(() => print(version));
  program.helpCommand('help [command]', 'Show the flags and examples of a command');
  withExamples(program, {
    'Watch a JobSet fail, restart and complete, with nothing set up': 'jobset demo',
    'Run a manifest and follow it to its end': 'jobset apply -f train.yaml --watch',
    'See why it restarted': 'jobset describe train',
  });
  // What follows -- is not ours to respell.
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  await program.parseAsync([...commandFirst(args.slice(0, end).flatMap(respell)), ...args.slice(end)], {
    from: 'user',
  });
}

guardOutput();
try {
  await main(process.argv.slice(2));
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : Exit.usage;
  else process.exitCode = reportError(error);
}
