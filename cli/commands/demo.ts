import type { Command } from 'commander';
import { notEmpty, withExamples } from '../flags.js';

export function register(program: Command): void {
  const command = program
    .command('demo')
    .description('Watch a JobSet fail, restart and complete, in a sandbox')
    .argument('[file]', 'run this manifest instead, on simulated pods')
    .option('--dir <folder>', "the sandbox's folder, as for `jobset sandbox`", notEmpty)
    .action(async (file: string | undefined, { dir }: { dir?: string }) => {
      const { demo } = await import('../demo/demo.js');
      await demo(file, dir);
    });
  withExamples(command, {
    'Count primes with real processes, one of which crashes': 'jobset demo',
    'See the order in which your own JobSet starts and ends': 'jobset demo train.yaml',
  });
}
