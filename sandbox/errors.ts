/** A reason why the sandbox cannot run, in words that the user can act on. */
export class SandboxError extends Error {
  override name = 'SandboxError';
}
