import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

/** See workflows/build.ts. The digest is as long as this, so the source map stays true. */
const PLACEHOLDER = 'digest-of-the-bundle';

export async function bundleWorkflows(dist) {
  const module = (name) => join(dist, `workflows/${name}.js`);
  const { code } = await bundleWorkflowCode({
    workflowsPath: module('index'),
    workflowInterceptorModules: ['build', 'clock', 'input', 'provenance', 'queries'].map(module),
    preloadModules: [module('preload')],
    logger: new DefaultLogger('WARN'),
  });
  // The source map, at the end, has paths that depend on where the build was made.
  const digest = createHash('sha256')
    .update(code.slice(0, code.lastIndexOf('//# sourceMappingURL=')))
    .digest('hex');
  writeFileSync(join(dist, 'workflow-bundle.js'), code.replaceAll(PLACEHOLDER, digest.slice(0, PLACEHOLDER.length)));
}
