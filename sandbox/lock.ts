/** One sandbox to a folder. The lock is a listening socket, which the system frees however its holder ends. */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { realpathSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SandboxError } from './errors.js';

/** Gives the function that unlocks. */
export async function lock(dir: string): Promise<() => void> {
  const address = addressOf(dir);
  // Where the socket is a file, it outlasts a holder that was killed.
  if (address.startsWith(tmpdir()) && !(await isLocked(dir))) rmSync(address, { force: true });
  const server = createServer((socket) => socket.destroy()).listen(address);
  await once(server, 'listening').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EADDRINUSE') throw error;
    throw new SandboxError(`a sandbox is already running in ${dir}; use it, stop it, or give another --dir`);
  });
  return () => server.close();
}

export async function isLocked(dir: string): Promise<boolean> {
  const socket = connect(addressOf(dir));
  const connected = await once(socket, 'connect').catch(() => undefined);
  socket.destroy();
  return connected !== undefined;
}

/** Not in the folder itself, whose path may be too long for a socket. */
function addressOf(dir: string): string {
  const name = `temporal-jobset-${createHash('sha256').update(realpathSync(dir)).digest('hex').slice(0, 16)}`;
  if (process.platform === 'linux') return `\0${name}`;
  return process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : join(tmpdir(), name);
}
