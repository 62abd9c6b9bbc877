import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { print } from '../terminal.js';

export function register(program: Command): void {
  const { version } = createRequire(import.meta.url)('temporal-jobset/package.json') as { version: string };
  program.version(version, '-V, --version', 'print the version');
  program
    .command('version')
    .description('Print the version')
    .action(() => print(version));
}
