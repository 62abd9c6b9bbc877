/** Carries connections between the host's network and the nodes', through sockets in the sandbox's folder. */
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer, type ListenOptions, type NetConnectOpts } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';

export async function relay(from: ListenOptions, to: NetConnectOpts): Promise<void> {
  const server = createServer({ noDelay: true }, (client) => splice(client, connect({ ...to, noDelay: true })));
  await once(server.listen(from), 'listening');
}

/** The proxy through which the API server reaches kubelets and pods. */
export async function serveTunnels(path: string): Promise<void> {
  const server = createHttpServer().on('connect', ({ url = '' }, client: Duplex) => {
    const [host, port] = url.split(':');
    const target = connect({ host, port: Number(port), noDelay: true });
    const refuse = (error: Error): void => void client.end(`HTTP/1.1 502 ${error.message}\r\n\r\n`);
    client.on('error', () => target.destroy());
    target.once('error', refuse).once('connect', () => {
      target.off('error', refuse);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      splice(client, target);
    });
  });
  await once(server.listen(path), 'listening');
}

function splice(one: Duplex, other: Duplex): void {
  // Each side learns of a broken connection by losing its own.
  pipeline(one, other, one, () => undefined);
}
