import type { Command } from 'commander';
import { repeated, withExamples } from '../flags.js';
import { note, print, printable } from '../terminal.js';

export function register(program: Command): void {
  const command = program
    .command('lint')
    .description('Check manifests and report every problem')
    .requiredOption('-f, --filename <path>', 'a file, a folder or - for standard input (repeatable)', repeated)
    .action(lint);
  withExamples(command, {
    'Check every manifest in a folder': 'jobset lint -f jobs/',
    'Check what a tool generates': 'kustomize build . | jobset lint -f -',
  });
}

async function lint({ filename }: { filename: string[] }): Promise<void> {
  const { readManifests } = await import('../../client/manifests/read.js');
  const { jobSets, skipped, warnings } = await readManifests(filename);
  for (const line of [...skipped, ...warnings]) note(line);
  for (const { manifest, explain } of jobSets) {
    const { name, generateName } = manifest.metadata;
    print(explain([{ path: '', message: `JobSet ${name || generateName} is valid` }]).map(printable));
  }
}
