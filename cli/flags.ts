/** The flags that several commands share. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Via } from '../model/api/apply.js';
import { DEFAULT_OWN_NAMESPACE, DEFAULT_TASK_QUEUE } from '../model/api/names.js';
import { parseDuration } from '../model/duration.js';
import type { TemporalSource } from '../temporal/settings.js';

export interface TemporalFlags {
  taskQueue: string;
  temporalAddress?: string;
  temporalNamespace?: string;
  temporalProfile?: string;
  codec?: string;
}

export interface KubeFlags {
  kubeconfig?: string;
  context?: string;
}

export interface NamespaceFlag extends KubeFlags {
  /** Absent unless -n was given: a manifest's own namespace yields to nothing else. */
  namespace?: string;
}

export type ClientFlags = TemporalFlags & NamespaceFlag & { via?: Via };

/** Of a command that always reaches the cluster itself. */
export interface OperatorFlags extends TemporalFlags, KubeFlags {
  namespaces?: string[];
}

export function clientCommand(program: Command, usage: string, summary: string): Command {
  const via = setting('--via <way>', 'act as yourself, or through a worker (default: kubernetes, given a kubeconfig)');
  const toCluster = [
    ...kubeOptions('the kubeconfig; else KUBECONFIG or ~/.kube/config'),
    via.choices(['kubernetes', 'temporal']),
  ];
  return withConnection(withNamespaceFlag(program.command(usage).description(summary)), toCluster);
}

export function withOperatorFlags(command: Command): Command {
  return withConnection(
    command,
    kubeOptions("the kubeconfig; else KUBECONFIG, ~/.kube/config or the pod's service account"),
  );
}

function kubeOptions(description: string): Option[] {
  const options = [
    setting('--kubeconfig <file>', description),
    setting('--context <name>', 'the context of the kubeconfig'),
  ];
  return options.map((option) => option.argParser(notEmpty));
}

function withConnection(command: Command, toCluster: Option[]): Command {
  const options = [
    ...toCluster,
    setting('--task-queue <name>', 'the task queue that serves the cluster')
      .default(DEFAULT_TASK_QUEUE)
      .argParser(notEmpty),
    new Option('--temporal-address <host:port>', "Temporal's frontend (env: TEMPORAL_ADDRESS)"),
    new Option('--temporal-namespace <name>', 'the namespace in Temporal (env: TEMPORAL_NAMESPACE)'),
    new Option('--temporal-profile <name>', "a profile of Temporal's config file (env: TEMPORAL_PROFILE)"),
    setting('--codec <module>', 'a module whose default export is a payload codec'),
  ];
  for (const option of options) command.addOption(option.helpGroup('Connection:'));
  return command;
}

export function withNamespaceFlag(command: Command): Command {
  return command.option(
    '-n, --namespace <name>',
    "the Kubernetes namespace (default: the kubeconfig's, env: JOBSET_NAMESPACE)",
    notEmpty,
  );
}

/** What `loadTemporalSettings` and `JobSetClient.connect` take. */
export function temporalSource(flags: TemporalFlags): TemporalSource {
  const { temporalAddress: address, temporalNamespace, temporalProfile: profile, codec } = flags;
  return { address, temporalNamespace, profile, codec };
}

/** An option that the variable JOBSET_<FLAG> sets too. */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`JOBSET_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

export function namespacesOption(description: string): Option {
  return setting('--namespaces <a,b>', description).argParser(namespaceList);
}

/** Refuses an empty list, which must not quietly stand for the whole cluster. */
export function namespaceList(list: string, earlier: string[] = []): string[] {
  return [...new Set([...earlier, ...list.split(',').map((name) => namespaceName(name.trim()))])].sort();
}

function namespaceName(name: string): string {
  if (/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(name)) return name;
  throw new InvalidArgumentError(`"${name}" is not the name of a namespace.`);
}

export function ownNamespaceOption(): Option {
  const option = setting('--own-namespace <name>', "the workers' own, which holds their key and never opens");
  return option.default(DEFAULT_OWN_NAMESPACE).argParser(namespaceName);
}

export function timeoutOption(description = 'give up after this long, such as 90s or 1h30m', least = 1): Option {
  return new Option('--timeout <duration>', description).argParser((text) => {
    const ms = parseDuration(text);
    if (ms !== undefined && ms >= least) return ms;
    throw new InvalidArgumentError('Write a positive duration with its unit, such as 90s or 1h30m.');
  });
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

export interface AgentFlags {
  agent?: string;
  inPlace?: boolean;
}

export function noInPlaceOption(): Option {
  return new Option('--no-in-place', 'with --agent: keep the restart strategy, and have the agent only take stacks');
}

export function agentOption(): Option {
  return new Option('--agent <image>', "restart in place, with the agent from this image: the worker's");
}
