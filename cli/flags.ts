/** The flags that several commands share. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_TASK_QUEUE } from '../model/api/names.js';
import type { TemporalSource } from '../temporal/settings.js';

export interface TemporalFlags {
  taskQueue: string;
  temporalAddress?: string;
  temporalNamespace?: string;
  temporalProfile?: string;
  codec?: string;
}

export interface NamespaceFlag {
  /** Absent unless -n was given: a manifest's own namespace yields to nothing else. See `namespaceOf`. */
  namespace?: string;
}

export function withTemporalFlags(command: Command): Command {
  const options = [
    new Option('--task-queue <name>', 'the task queue that serves the cluster')
      .env('JOBSET_TASK_QUEUE')
      .default(DEFAULT_TASK_QUEUE)
      .argParser(notEmpty),
    new Option('--temporal-address <host:port>', "Temporal's frontend (env: TEMPORAL_ADDRESS)"),
    new Option('--temporal-namespace <name>', 'the namespace in Temporal (env: TEMPORAL_NAMESPACE)'),
    new Option('--temporal-profile <name>', "a profile of Temporal's config file (env: TEMPORAL_PROFILE)"),
    new Option('--codec <module>', 'a module whose default export is a payload codec').env('JOBSET_CODEC'),
  ];
  for (const option of options) command.addOption(option.helpGroup('Connection:'));
  return command;
}

export function withNamespaceFlag(command: Command): Command {
  return command.option(
    '-n, --namespace <name>',
    'the Kubernetes namespace (default: "default", env: JOBSET_NAMESPACE)',
    notEmpty,
  );
}

export function namespaceOf(flags: NamespaceFlag): string {
  return flags.namespace ?? (process.env.JOBSET_NAMESPACE || 'default');
}

/** What `loadTemporalSettings` and `JobSetClient.connect` take. */
export function temporalSource(flags: TemporalFlags): TemporalSource {
  const { temporalAddress: address, temporalNamespace, temporalProfile: profile, codec } = flags;
  return { address, temporalNamespace, profile, codec };
}

/** The parser of a flag that may be repeated. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Ends the command's help with examples, each a comment and a command line. */
export function withExamples(command: Command, examples: Record<string, string>): Command {
  const blocks = Object.entries(examples).map(([what, line]) => `  # ${what}\n  ${line}`);
  return command.addHelpText('after', `\nExamples:\n${blocks.join('\n\n')}`);
}

/** An unset shell variable must not quietly stand for the default. */
export function notEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It must not be empty.');
  return value;
}
