import type { Command } from 'commander';
import type { InstallOptions } from '../../worker/install.js';
import {
  namespaceList,
  namespacesOption,
  type OperatorFlags,
  ownNamespaceOption,
  temporalSource,
  withExamples,
  withOperatorFlags,
} from '../flags.js';
import { print, printable } from '../terminal.js';

function openList(list: string, earlier: string[] = []): string[] {
  return list === '' ? earlier : namespaceList(list, earlier);
}

export function register(program: Command): void {
  const command = program
    .command('install')
    .description(
      "Add the CRD, unless upstream's is there, the admission policies and Temporal's search attributes; safe to repeat",
    )
    .option('--open <a,b>', 'open these namespaces to Temporal, and close those that an earlier --open named', openList)
    .addOption(namespacesOption('the namespaces that the workers are confined to'))
    .addOption(ownNamespaceOption());
  withExamples(withOperatorFlags(command), {
    'Prepare a cluster and a Temporal namespace': 'jobset install --context prod --temporal-profile prod',
    'Let whoever can reach Temporal run JobSets in two namespaces': 'jobset install --open ml,ci',
  }).action(async (flags: OperatorFlags & InstallOptions) => {
    const { loadTemporalSettings } = await import('../../temporal/settings.js');
    const { install } = await import('../../worker/install.js');
    for await (const line of install(flags, await loadTemporalSettings(temporalSource(flags)))) print(printable(line));
  });
}
