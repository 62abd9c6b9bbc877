import type { Command } from 'commander';
import { CommandError, Exit } from '../errors.js';
import { withExamples } from '../flags.js';

export function register(program: Command): void {
  const command = program
    .command('agent')
    .description("Run a pod's command, and restart it in place along with the other pods")
    .argument('[command...]', 'the command, after --')
    .option('--install <folder>', 'copy the agent there, in a form that runs in any image')
    .action(agent);
  withExamples(command, {
    'Have it put into the pods of a JobSet': 'jobset apply -f train.yaml --agent temporal-jobset:0.1.0',
    'In an image that has jobset already': 'jobset agent -- python train.py',
  });
}

async function agent(command: string[], { install }: { install?: string }): Promise<void> {
  if ((install === undefined) === (command.length === 0)) {
    throw new CommandError('give either a command or --install', Exit.usage);
  }
  const { packageFile } = await import('../../worker/package-file.js');
  const siteCustomize = packageFile('dist/agent/sitecustomize.py');
  if (install === undefined) {
    const { Agent } = await import('../../agent/agent.js');
    process.exit(await new Agent(command, process.env, siteCustomize).run());
  }
  const { installAgent } = await import('../../agent/install.js');
  installAgent(install, {
    'agent.cjs': packageFile('dist/agent.cjs'),
    'init.sh': packageFile('dist/agent/init.sh'),
    'sitecustomize.py': siteCustomize,
  });
}
