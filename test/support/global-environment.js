// Hands the sandbox of global-setup.js to each test file. They share a process, since jest runs with --runInBand.
import { TestEnvironment } from 'jest-environment-node';

export default class SandboxEnvironment extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.sandbox = globalThis.sandbox;
  }
}
