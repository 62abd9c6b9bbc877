/** Free loopback ports, the same from run to run where possible, so that settings and bookmarks stay good. */
import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { SandboxError } from './errors.js';
import { readJson, writePrivate } from './store.js';

export const LOOPBACK = '127.0.0.1';

const NAMES = ['apiServer', 'kubelet', 'temporal', 'ui'] as const;
export type Ports = Record<(typeof NAMES)[number], number>;

export async function choosePorts(dir: string): Promise<Ports> {
  const file = join(dir, 'ports.json');
  const earlier = readJson<Partial<Ports>>(file) ?? {};
  const ports: Partial<Ports> = {};
  for (const name of NAMES) ports[name] = await freePort(earlier[name], Object.values(ports));
  writePrivate(file, ports);
  return ports as Ports;
}

async function freePort(preferred: number | undefined, chosen: number[]): Promise<number> {
  // Below the range of outgoing connections, one of which could take the port while its server is down.
  const candidates = [preferred, ...Array.from({ length: 50 }, () => randomInt(20_000, 30_000))];
  for (const port of candidates) if (port && !chosen.includes(port) && (await isFree(port))) return port;
  throw new SandboxError(`cannot listen on any port of ${LOOPBACK}`);
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}
