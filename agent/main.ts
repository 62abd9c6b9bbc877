/** The agent as init.sh starts it, from the bundle that `jobset agent --install` copies. */
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Agent, AGENT_FAILED } from './agent.js';

/** The container's own environment: a shell drops some variables and adds others, and init.sh hides a few from us. */
function containerEnv(): NodeJS.ProcessEnv {
  const entries = readFileSync(`/proc/${process.ppid}/environ`, 'utf8').split('\0').filter(Boolean);
  return Object.fromEntries(entries.map((entry) => entry.split(/=(.*)/s, 2) as [string, string]));
}

async function main(): Promise<number> {
  const siteCustomize = join(dirname(process.argv[1] ?? ''), 'sitecustomize.py');
  // In a pod that shares its processes, the first one is not ours.
  return new Agent(process.argv.slice(2), containerEnv(), siteCustomize, process.ppid === 1 ? 1 : undefined).run();
}

main().then(
  (code) => process.exit(code),
  (error: Error) => {
    console.error(`jobset agent: ${error.message}`);
    process.exit(AGENT_FAILED);
  },
);
