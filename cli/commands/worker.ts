import type { Command } from 'commander';
import type { WorkerFlags } from '../../worker/settings.js';
import { CommandError, Exit, reportError } from '../errors.js';
import {
  namespacesOption,
  type OperatorFlags,
  ownNamespaceOption,
  repeated,
  setting,
  temporalSource,
  withExamples,
  withOperatorFlags,
} from '../flags.js';

export function register(program: Command): void {
  const command = program.command('worker').description('Run JobSets: poll the task queue and watch the cluster');
  const options = [
    namespacesOption('serve these namespaces and no others'),
    setting('--default-controller', "run JobSets without managedBy even under upstream's CRD"),
    setting('--assigned-only', 'run only the JobSets whose label names this task queue'),
    ownNamespaceOption(),
    setting('--default <option=value>', "an option's default; repeatable").argParser(repeated),
    setting(
      '--recovery-hook <name=queue/type>',
      'a workflow that JobSets may name as their hook; repeatable',
    ).argParser(repeated),
    setting('--notify <name=url>', 'a webhook that JobSets may name in their option notify; repeatable').argParser(
      repeated,
    ),
    setting('--kube-rate <n>', 'the most Kubernetes requests a second').default('500', '500'),
    setting('--kube-concurrency <n>', 'the most Kubernetes requests in flight').default('100', '100'),
    setting('--sweep-interval <duration>', 'how often to look for missing workflows').default('30s', '30s'),
    setting('--max-history-events <n>', 'continue as new once a history is this long').default('2000', '2000'),
    setting('--http <host:port>', 'serve /healthz and /readyz here'),
    setting('--metrics <host:port>', 'serve Prometheus metrics at /metrics here'),
    setting('--log-level <level>', 'the least to log').choices(['debug', 'info', 'warn', 'error']).default('info'),
  ];
  for (const option of options) command.addOption(option);
  withExamples(withOperatorFlags(command), {
    'Serve the whole cluster': 'jobset worker',
    'Serve two namespaces, and pause between restarts':
      'jobset worker --namespaces ml,ci --default restart-backoff=10s',
  }).action(run);
}

async function run(_: unknown, command: Command): Promise<void> {
  const stop = new AbortController();
  // Once only: a second signal ends the process at once.
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());

  const { checkEnvironment, readSettings } = await import('../../worker/settings.js');
  const { loadTemporalSettings } = await import('../../temporal/settings.js');
  const variables = command.options.flatMap(({ envVar }) => envVar ?? []);
  checkEnvironment(variables, process.env);
  readSwitches(command);
  const flags = command.opts<WorkerFlags & OperatorFlags>();
  const settings = readSettings(flags);
  const temporal = await loadTemporalSettings(temporalSource(flags));

  const { runWorker } = await import('../../worker/run.js');
  const exitCode = await runWorker(settings, temporal, stop.signal).then(
    () => 0,
    (error: unknown) => (stop.signal.aborted ? 0 : reportError(error)),
  );
  // The SDK's native threads would keep the process alive.
  process.stderr.write('', () => process.exit(exitCode));
}

/** Commander turns a switch on whenever its variable is set, even to "false". */
function readSwitches(command: Command): void {
  for (const option of command.options) {
    const key = option.attributeName();
    if (!option.isBoolean() || !option.envVar || command.getOptionValueSource(key) !== 'env') continue;
    const text = process.env[option.envVar] ?? '';
    if (!/^(true|false|1|0)$/i.test(text)) {
      throw new CommandError(`${option.envVar}: "${text}" is neither true nor false`, Exit.usage);
    }
    command.setOptionValue(key, /^(true|1)$/i.test(text));
  }
}
