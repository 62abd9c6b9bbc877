/** Loopback servers that pass bytes on to one server of the sandbox. */
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';

export async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function freeAddress() {
  const server = createServer();
  const address = await listen(server);
  await once(server.close(), 'close');
  return address;
}

export class Relay {
  /** How many connections it has passed on. */
  connections = 0;
  private open = true;
  private readonly sockets = new Set<Duplex>();

  /** `target` is `host:port`. */
  constructor(private readonly target: string) {}

  pass = (client: Duplex) => {
    client.on('error', () => undefined);
    if (!this.open) return void client.destroy();
    this.connections++;
    const [host, port] = this.target.split(':');
    const server: Socket = connect({ host, port: Number(port), noDelay: true }).on('error', () => undefined);
    this.sockets.add(client);
    client.on('close', () => server.destroy()).pipe(server);
    server.on('close', () => client.destroy()).pipe(client);
  };

  cut() {
    this.open = false;
    for (const socket of this.sockets) socket.destroy();
    this.sockets.clear();
  }

  mend() {
    this.open = true;
  }
}
