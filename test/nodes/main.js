// `npm run test:nodes`. The tests that start sandboxes of their own need no worker's image, so it is built meanwhile.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { checkRequirements } from '../../dist/sandbox/real/requirements.js';
import { workerImage } from './worker-image.js';

async function passes(project) {
  const args = ['run', '--silent', 'jest', '--', '--selectProjects', project];
  const [code] = await once(spawn('npm', args, { stdio: 'inherit' }), 'close');
  return code === 0;
}

function report(error) {
  console.error(`error: ${error.message}`);
  return false;
}

async function main() {
  await checkRequirements({ count: 2, images: [], hostPaths: [] });
  const [standalone, image] = await Promise.all([passes('nodes-standalone'), workerImage(console.error).catch(report)]);
  return image && (await passes('nodes')) && standalone;
}

process.exitCode = (await main().catch(report)) ? 0 : 1;
