import type { Command } from 'commander';
import { type OperatorFlags, temporalSource, withExamples, withOperatorFlags } from '../flags.js';
import { print } from '../terminal.js';

export function register(program: Command): void {
  const command = program
    .command('install')
    .description(
      "Add the CRD and its admission policy, unless upstream's CRD is there, and Temporal's search attributes; safe to repeat",
    );
  withExamples(withOperatorFlags(command), {
    'Prepare a cluster and a Temporal namespace': 'jobset install --context prod --temporal-profile prod',
  }).action(async (flags: OperatorFlags) => {
    const { loadTemporalSettings } = await import('../../temporal/settings.js');
    const { install } = await import('../../worker/install.js');
    for await (const line of install(flags, await loadTemporalSettings(temporalSource(flags)))) print(line);
  });
}
