/** The host's side of the gate: it hands in the connections of those who can read the sandbox's folder. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { packageFile } from '../paths.js';
import { LOOPBACK } from '../ports.js';
import { userAtOtherEnd } from './peer.js';
import { type GateSettings, OWN_NETWORK } from './settings.js';

const [, , settings = ''] = process.argv;
const { bwrap, ports } = JSON.parse(settings) as GateSettings;
const command = [process.execPath, packageFile('dist/sandbox/gate/inside.js'), settings];
const inside = spawn(bwrap, [...OWN_NETWORK, ...command], { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });

// The whole group gets the signal, and ends when this process does. The server must have its time to stop.
process.on('SIGTERM', () => undefined);
inside.on('disconnect', () => process.exit(1));
await once(inside, 'message');

async function admit(port: number, socket: Socket): Promise<void> {
  socket.on('error', () => undefined);
  // Linux may skip a row of a table that changes while it is read.
  const user = (await userAtOtherEnd(socket)) ?? (await userAtOtherEnd(socket));
  if (user === 0 || user === process.getuid?.()) inside.send(port, socket);
  else socket.resetAndDestroy();
}

for (const port of Object.values(ports)) {
  createServer({ pauseOnConnect: true, noDelay: true }, (socket) => void admit(port, socket)).listen(port, LOOPBACK);
}
