/** How a command ends when it does not succeed. */
import { printable } from './terminal.js';

export const Exit = { error: 1, usage: 2, failed: 100, timeout: 101, notFound: 102, deleted: 103 } as const;

/** Ends the command with this message on standard error, if it is not empty, and this exit code. */
export class CommandError extends Error {
  override name = 'CommandError';

  constructor(
    message: string,
    readonly exitCode: number = Exit.error,
  ) {
    super(message);
  }
}

/** By name, so that no command has to load the modules of errors that it cannot meet. */
const EXPECTED: Record<string, number | undefined> = {
  JobSetError: Exit.error,
  JobSetConnectionError: Exit.error,
  JobSetNoWorkerError: Exit.error,
  KubeError: Exit.error,
  SandboxError: Exit.error,
  KubeConfigError: Exit.error,
  SetupError: Exit.error,
  SettingsError: Exit.usage,
  ManifestError: Exit.usage,
  JobSetInvalidError: Exit.usage,
  JobSetNotAllowedError: Exit.usage,
  JobSetFailedError: Exit.failed,
  JobSetTimeoutError: Exit.timeout,
  JobSetNotFoundError: Exit.notFound,
  JobSetDeletedError: Exit.deleted,
};

/** Prints the error and gives its exit code. Only an error that nobody expected shows its stack. */
export function reportError(error: unknown): number {
  const { name, message, stack } = error instanceof Error ? error : new Error(String(error));
  const exitCode = error instanceof CommandError ? error.exitCode : EXPECTED[name];
  const text = exitCode === undefined ? (stack ?? message) : message;
  if (text) process.stderr.write(`error: ${text.split('\n').map(printable).join('\n')}\n`);
  return exitCode ?? Exit.error;
}
