import type { SandboxInfo } from '../../sandbox/info.js';
import type { SandboxControls } from '../../sandbox/sandbox.js';

export interface TestSandbox extends SandboxControls {
  info: SandboxInfo & { caFile: string };
  /** It was running before the tests (JOBSET_TEST_SANDBOX), so its controls reject. */
  attached: boolean;
}

/** The sandbox that the e2e tests share. It has no worker, and runs commands only in the namespace `run-commands`. */
export function sandbox(): TestSandbox {
  const shared = (globalThis as { sandbox?: TestSandbox }).sandbox;
  if (!shared) throw new Error('the tests of this folder have no shared sandbox; see jest.config.js');
  return shared;
}
