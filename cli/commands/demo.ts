import type { Command } from 'commander';
import { type RealNodeFlags, realNodesOf, withRealNodeFlags } from '../demo/real-node-flags.js';
import { notEmpty, withExamples } from '../flags.js';

export function register(program: Command): void {
  const command = program
    .command('demo')
    .description('Watch a JobSet fail, restart and complete, in a sandbox')
    .argument('[file]', 'run this manifest instead, on simulated pods unless the nodes are real')
    .option('--dir <folder>', "the sandbox's folder, as for `jobset sandbox`", notEmpty)
    .option('--pytorch', 'run the PyTorch example, or that file, with torchrun on real nodes; needs root')
    .action(async (file: string | undefined, flags: RealNodeFlags & { dir?: string; pytorch?: boolean }) => {
      const { demo } = await import('../demo/demo.js');
      const realNodes = realNodesOf(flags.pytorch ? { realNodes: 2, ...flags } : flags);
      await demo(file, { ...flags, realNodes });
    });
  withExamples(withRealNodeFlags(command), {
    'Count primes with real processes, one of which crashes': 'jobset demo',
    'The same in containers, under real kubelets': 'jobset demo --real-nodes 2',
    'Train a model under torchrun, unattended': 'jobset demo --pytorch',
    'See the order in which your own JobSet starts and ends': 'jobset demo train.yaml',
  });
}
