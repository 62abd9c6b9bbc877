// Hands the sandbox of global-setup.js to each test file, which may be running in another process.
import { TestEnvironment } from 'jest-environment-node';
import { attach } from './global-setup.js';

export default class SandboxEnvironment extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.sandbox = globalThis.sandbox ?? (await attach(process.env.SHARED_SANDBOX_DIR));
  }
}
