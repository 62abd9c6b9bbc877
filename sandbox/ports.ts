/** Free loopback ports, the same from run to run where possible, so that settings and bookmarks stay good. */
import getPort, { clearLockedPorts } from 'get-port';
import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import { readJson, writePrivate } from './store.js';

export const LOOPBACK = '127.0.0.1';

const NAMES = ['apiServer', 'kubelet', 'temporal', 'ui'] as const;
export type Ports = Record<(typeof NAMES)[number], number>;

export async function choosePorts(dir: string): Promise<Ports> {
  const file = join(dir, 'ports.json');
  const earlier = readJson<Partial<Ports>>(file) ?? {};
  const ports: Partial<Ports> = {};
  clearLockedPorts();
  // Below the range of outgoing connections, one of which could take the port while its server is down.
  const anyPort = (): number => randomInt(20_000, 30_000);
  for (const name of NAMES) {
    const port = [earlier[name] ?? anyPort(), ...Array.from({ length: 50 }, anyPort)];
    ports[name] = await getPort({ host: LOOPBACK, port });
  }
  writePrivate(file, ports);
  return ports as Ports;
}
