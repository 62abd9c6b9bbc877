import { type Command, InvalidArgumentError } from 'commander';
import { CommandError } from '../errors.js';
import {
  namespacesOption,
  type OperatorFlags,
  ownNamespaceOption,
  temporalSource,
  withExamples,
  withOperatorFlags,
} from '../flags.js';
import { colorsFor, print, printable } from '../terminal.js';

export function register(program: Command): void {
  const command = program
    .command('doctor')
    .description('Check Temporal, the workers, the cluster, the CRD and permissions, and say how to mend each')
    .addOption(namespacesOption('the namespaces that the workers are confined to'))
    .addOption(ownNamespaceOption())
    .option(
      '--service-account <namespace/name>',
      "whose permissions to check (default: the shipped worker's if it exists, else yours)",
      serviceAccount,
    );
  withExamples(withOperatorFlags(command), {
    'Check an installation': 'jobset doctor',
    'Check a confined one': 'jobset doctor --namespaces ml,ci',
  }).action(run);
}

function serviceAccount(text: string): { namespace: string; name: string } {
  const [, namespace, name] = /^([a-z\d-]+)\/([a-z\d.-]+)$/.exec(text) ?? [];
  if (!namespace || !name) throw new InvalidArgumentError('Write it as namespace/name.');
  return { namespace, name };
}

async function run(flags: OperatorFlags & { ownNamespace: string }): Promise<void> {
  const { examineTemporal } = await import('../../worker/doctor/temporal.js');
  const { examineCluster } = await import('../../worker/doctor/cluster.js');
  const { examineNamespaces } = await import('../../worker/doctor/namespaces.js');
  const ofTemporal = examineTemporal(temporalSource(flags), flags.taskQueue);
  const findings = (await Promise.all([ofTemporal, examineCluster(flags)])).flat();
  findings.push(...(await examineNamespaces(findings, temporalSource(flags), flags)));

  const { green, yellow, red, dim } = colorsFor(process.stdout);
  const marks = { ok: green('ok  '), warning: yellow('warn'), failed: red('FAIL'), skipped: dim('skip') };
  const width = Math.max(...findings.map(({ subject }) => subject.length));
  for (const { subject, verdict, detail, remedy } of findings) {
    print(`${marks[verdict]}  ${subject.padEnd(width)}  ${printable(detail)}`);
    if (remedy) print(`${' '.repeat(width + 8)}${printable(remedy)}`);
  }
  const failed = findings.filter(({ verdict }) => verdict === 'failed').length;
  if (failed > 0) throw new CommandError(`${failed} of ${findings.length} checks failed`);
}
