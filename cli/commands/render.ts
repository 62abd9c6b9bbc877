import { type Command, Option } from 'commander';
import { once } from 'node:events';
import { CommandError, Exit } from '../errors.js';
import {
  type AgentFlags,
  agentOption,
  noInPlaceOption,
  type NamespaceFlag,
  repeated,
  withExamples,
  withNamespaceFlag,
} from '../flags.js';
import { note } from '../terminal.js';

interface Flags extends AgentFlags, NamespaceFlag {
  filename: string[];
  output: 'yaml' | 'json';
}

export function register(program: Command): void {
  const command = withNamespaceFlag(program.command('render'))
    .description('Print the Jobs, Service and claims of a first attempt')
    .requiredOption('-f, --filename <path>', 'a file, a folder or - for standard input (repeatable)', repeated)
    .addOption(new Option('-o, --output <format>', 'the format').choices(['yaml', 'json']).default('yaml'))
    .addOption(agentOption())
    .addOption(noInPlaceOption())
    .action(render);
  withExamples(command, {
    'See what a JobSet would create': 'jobset render -f train.yaml',
    'List the names': "jobset render -f train.yaml -o json | jq -r '.items[].metadata.name'",
  });
}

async function render(flags: Flags): Promise<void> {
  const { ManifestError, readManifests } = await import('../../client/manifests/read.js');
  const { firstAttempt, listText, unattendedNote } = await import('../../client/manifests/preview.js');
  const { dnsLabel } = await import('../../model/validation/formats.js');
  const { validate } = await import('../../model/validation/validate.js');
  const { placementOf, withAgents } = await import('../inputs.js');

  const { defaultNamespace } = placementOf(flags);
  const wrong = dnsLabel(defaultNamespace);
  if (wrong) throw new CommandError(`the namespace ${wrong}`, Exit.usage);
  const { jobSets, skipped, warnings } = await readManifests(flags.filename);
  const faults: string[] = [];
  const manifests = (await withAgents(jobSets, flags)).map(({ manifest, explain }) => {
    const namespace = manifest.metadata.namespace || defaultNamespace;
    if (flags.namespace !== undefined && flags.namespace !== namespace) {
      faults.push(
        ...explain([{ path: 'metadata.namespace', message: `is "${namespace}", but -n is "${flags.namespace}"` }]),
      );
    }
    const placed = { ...manifest, metadata: { ...manifest.metadata, namespace } };
    // One label holds the namespace, so only now is its length known.
    faults.push(...explain(validate(placed)));
    return placed;
  });
  if (faults.length > 0) throw new ManifestError(faults);

  for (const line of [...skipped, ...warnings, ...manifests.flatMap((each) => unattendedNote(each) ?? [])]) note(line);
  for (const text of listText(firstAttempt(manifests), flags.output)) {
    if (!process.stdout.write(text)) await once(process.stdout, 'drain');
  }
}
