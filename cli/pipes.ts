/** What happens when whoever reads our output, such as `head`, has gone. It is never worth a message. */
import { Exit } from './errors.js';

function endWithReader({ code }: NodeJS.ErrnoException): void {
  if (code === 'EPIPE') process.exit();
}

export function guardOutput(): void {
  process.stdout.on('error', endWithReader).on('error', ({ code, message }: NodeJS.ErrnoException) => {
    if (code === 'EPIPE') return;
    process.stderr.write(`error: cannot write the output: ${message}\n`);
    process.exit(Exit.error);
  });
  // With nowhere to say so, a lost message must not end the work or change its exit code.
  process.stderr.on('error', () => undefined);
}

/** For a command whose point is its effect or its exit code, which ending early would leave half done or untrue. */
export function outliveReader(): void {
  process.stdout.off('error', endWithReader);
}
