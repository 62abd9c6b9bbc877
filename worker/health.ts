/** Whether this worker can work, for the kubelet's probes. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Logger } from 'pino';
import { SetupError } from '../model/setup-error.js';
import type { Endpoint } from './settings.js';

export class Health {
  phase: 'starting' | 'polling' | 'stopping' = 'starting';
  private readonly faults = new Map<string, string>();

  constructor(private readonly log: Logger) {}

  /** Logs changes only, so that a long outage takes two lines. */
  report(server: 'Temporal' | 'Kubernetes', fault: string | undefined): void {
    if (fault === undefined) {
      if (this.faults.delete(server)) this.log.info(`${server} answers again`);
      return;
    }
    if (!this.faults.has(server) && this.phase === 'polling') this.log.warn({ fault }, `${server} is unreachable`);
    this.faults.set(server, fault);
  }

  get obstacles(): string[] {
    if (this.phase !== 'polling') return [`the worker is ${this.phase}`];
    return [...this.faults.keys()].map((server) => `${server} is unreachable`);
  }
}

/** `/healthz` ignores outages of other servers: restarting the worker would mend none of them. */
export async function serveHealth(health: Health, { host, port }: Endpoint): Promise<Server> {
  const server = createServer((request, response) => {
    const [path] = (request.url ?? '').split('?');
    const answer = (code: number, text: string): void => {
      response.writeHead(code, { 'content-type': 'text/plain' }).end(`${text}\n`);
    };
    if (path !== '/healthz' && path !== '/readyz') return answer(404, 'try /healthz or /readyz');
    const obstacles = path === '/readyz' ? health.obstacles : [];
    answer(obstacles.length > 0 ? 503 : 200, obstacles.join('\n') || 'ok');
  });
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    throw new SetupError(`--http: ${(cause as Error).message}`, { cause });
  }
  return server;
}
