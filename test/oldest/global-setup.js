// Starts a sandbox with the oldest Kubernetes that the README names.
import { start } from '../support/global-setup.js';

export default async function setUp() {
  globalThis.sandbox = await start(process.env.JOBSET_TEST_KUBERNETES ?? '1.30.3');
}
