/** JobSets whose pods have our agent, put there as a user would. */
import { packageFile } from '../../sandbox/paths.js';
import type { Scene } from '../support/scene.js';
import { WORKER_IMAGE } from './worker-image.js';

export async function submitWithAgent({ kubectl, jobset, namespace, follow }: Scene, manifest: object) {
  await kubectl(['apply', '-f', packageFile('deploy/agent.yaml')]);
  const { code, stderr } = await jobset(['apply', '-n', namespace, '-f', '-', '--agent', WORKER_IMAGE], {
    input: manifest,
  });
  if (code !== 0) throw new Error(stderr);
  return follow('js');
}
