import type { Command } from 'commander';
import { count } from '../../model/text.js';
import { CommandError } from '../errors.js';
import {
  namespacesOption,
  type OperatorFlags,
  ownNamespaceOption,
  temporalSource,
  withExamples,
  withOperatorFlags,
} from '../flags.js';
import { note, print, printable } from '../terminal.js';

export function register(program: Command): void {
  const command = program
    .command('uninstall')
    .description('Free our finalizers and remove our admission policy, keeping the CRD and every workload')
    .option('--dry-run', 'change nothing')
    .addOption(namespacesOption('look in these namespaces only'))
    .addOption(ownNamespaceOption());
  withExamples(withOperatorFlags(command), {
    'See what is still running, and what would be freed': 'jobset uninstall --dry-run',
    'With the workers stopped, let deletions go ahead without them': 'jobset uninstall',
  }).action(run);
}

async function run(flags: OperatorFlags & { dryRun?: boolean; ownNamespace: string }): Promise<void> {
  const { loadTemporalSettings } = await import('../../temporal/settings.js');
  const { uninstall } = await import('../../worker/uninstall.js');
  // Temporal is only asked whether workers run, so broken settings must not bar the way out.
  const temporal = await loadTemporalSettings(temporalSource(flags)).catch(() => undefined);
  const { live, freed, hadPolicy, keptPolicy, failures, workers } = await uninstall(flags, temporal);

  print(live.length === 0 ? 'No JobSet of ours is live.' : 'Live JobSets, which no worker will restart or finish:');
  print(live.map(({ namespace, name, caveat }) => `  ${namespace}/${name}${caveat ? ` (${caveat})` : ''}`));
  const verb = flags.dryRun ? 'Would free' : 'Freed';
  print(`${verb} ${count(freed, 'Job')} of our finalizer. The CRD and every workload stay.`);
  if (hadPolicy) print(`${flags.dryRun ? 'Would remove' : 'Removed'} the admission policy.`);
  if (keptPolicy) print('The admission policy stays, since the cluster has other workers.');
  if (workers.length > 0) {
    note(`warning: workers seem to be running (${workers.join(', ')}), and each Job they create has the finalizer.`);
    note('Stop them, then run `jobset uninstall` again.');
  }
  if (failures.length > 0) throw new CommandError(failures.map(printable).join('\n'));
}
