/** Stands between the workers and the API server, on loopback, and lets a test decide the fate of each request. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { Agent, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import type { Hold, Refusal } from './promises/world.js';
import { type Call, classify } from './proxy-calls.js';

export interface Reply {
  code: number;
  headers: Record<string, any>;
  body: Buffer | string;
}

export interface Exchange {
  call: Call;
  /** Sends the request on to the API server. */
  forward: () => Promise<Reply>;
  /** Sends it on once `moment` has come, and tells the checker that it was held. */
  forwardAfter: (moment: Promise<unknown>) => Promise<Reply>;
  answer: (reply: Reply) => void;
  /** Closes the worker's connection without an answer. */
  hangUp: () => void;
}

export type Fault = (exchange: Exchange) => unknown;

export interface OpenWatch {
  call: Call;
  /** Keeps events back, and the end of the watch too, until `flow`. */
  stall(): void;
  flow(): void;
  cut(): void;
  /** Drops what was kept back, and ends the watch with 410. */
  expire(): void;
}

interface Injection {
  when: (call: Call) => unknown;
  fault: Fault;
  left: number;
  hits: Call[];
}

const LONG = '17900000';
const shortened = (text: string) => text.replace(new RegExp(`\\b${LONG}(?=\\d{11}\\b)0*`, 'g'), '');

export class FaultProxy {
  /** Every request but the reads, in order of arrival. */
  readonly writes: Call[] = [];
  readonly holds: (Hold & { namespace?: string })[] = [];
  readonly watches = new Set<OpenWatch>();
  readonly refusals: (Refusal & { namespace?: string; fault: Fault })[] = [];
  /** The workers see resource versions of 19 digits, as on GKE. Set it before they start. */
  longVersions = false;
  private readonly injections = new Set<Injection>();
  private readonly server = createServer({ keepAliveTimeout: 600_000 }, (incoming, outgoing) => {
    this.serve(incoming, outgoing).catch(() => outgoing.destroy());
  });

  private constructor(
    private readonly target: string,
    private readonly agent: Agent,
  ) {}

  static async start(target: string, ca: string | Buffer) {
    const proxy = new FaultProxy(target, new Agent({ ca, keepAlive: true }));
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    return proxy;
  }

  /** Each worker has a path of its own, which tells who sent a request. */
  urlFor(worker: string) {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/${worker}`;
  }

  /** Applies `fault` to the next `times` requests that match. Watches are not among them: see `watches`. */
  inject(when: (call: Call) => unknown, fault: Fault, times = 1) {
    const injection: Injection = { when, fault, left: times, hits: [] };
    this.injections.add(injection);
    return { hits: injection.hits, remove: () => void this.injections.delete(injection) };
  }

  /** Fails every such request in a namespace, until the function that it gives is called. */
  refuse(request: string, namespace: string | undefined, fault: Fault) {
    const refusal: FaultProxy['refusals'][number] = { request, namespace, fault, from: Date.now(), times: 0 };
    this.refusals.push(refusal);
    // A watch that is open has been authorised already. Jobs are listed by workflows too, the rest only after a watch.
    for (const watch of namespace && /^(list (?!jobs$)|watch )/.test(request) ? this.watchesOf(namespace) : []) {
      if (request.endsWith(` ${watch.call.resource}`)) watch.cut();
    }
    return () => void (refusal.until ??= Date.now());
  }

  /** The open watches that carry news of a namespace. */
  watchesOf(namespace: string) {
    // The other tests of the site depend on the watch of the namespaces.
    const own = [...this.watches].filter(({ call }) => call.resource !== 'namespaces');
    return own.filter(({ call }) => (call.namespace ?? namespace) === namespace);
  }

  close() {
    this.server.close().closeAllConnections();
    this.agent.destroy();
  }

  private async serve(incoming: IncomingMessage, outgoing: ServerResponse) {
    const body = await buffer(incoming);
    const call = classify(incoming.method!, incoming.url!, body.toString());
    const open = async () => {
      const { host, connection, 'accept-encoding': gzip, 'content-length': length, ...headers } = incoming.headers;
      const plain = shortened(body.toString());
      if (length) headers['content-length'] = String(Buffer.byteLength(plain));
      const sent = request(this.target + shortened(call.path), { method: incoming.method, headers, agent: this.agent });
      // An error after the response has begun shows on the response.
      sent.on('error', () => undefined).end(plain);
      return (await once(sent, 'response'))[0] as IncomingMessage;
    };
    const refusal = this.refusals.find(
      ({ request, namespace, until }) => request === call.request && namespace === call.namespace && !until,
    );
    if (call.kind === 'watch' && !refusal) return this.relay(call, await open(), outgoing);
    if (call.kind !== 'read' && call.kind !== 'watch') this.writes.push(call);

    const forward = async () => {
      const response = await open();
      call.code = response.statusCode!;
      const { 'content-length': length, ...headers } = response.headers;
      return { code: call.code, headers, body: this.lengthened(await text(response)) };
    };
    const exchange: Exchange = {
      call,
      forward,
      forwardAfter: async (moment) => {
        const hold: FaultProxy['holds'][number] = { from: call.at, name: call.name, namespace: call.namespace };
        this.holds.push(hold);
        await moment;
        return forward().finally(() => (hold.until = Date.now()));
      },
      answer: ({ code, headers, body }) => void outgoing.writeHead(code, headers).end(body),
      hangUp: () => void outgoing.destroy(),
    };
    if (refusal) {
      refusal.times++;
      return refusal.fault(exchange);
    }
    const injection = [...this.injections].find(({ when, left }) => left > 0 && when(call));
    if (!injection) return exchange.answer(await forward());
    injection.left--;
    injection.hits.push(call);
    await injection.fault(exchange);
  }

  private lengthened(json: string) {
    if (!this.longVersions) return json;
    return json.replace(/(?<="resourceVersion":")\d+/g, (version) => LONG + version.padStart(11, '0'));
  }

  private relay(call: Call, response: IncomingMessage, outgoing: ServerResponse) {
    if (outgoing.destroyed) return void response.destroy();
    outgoing.writeHead(response.statusCode!, response.headers).flushHeaders();
    let kept: (() => void)[] | undefined;
    const pass = (step: () => void) => (kept ? kept.push(step) : step());
    // Only whole lines go on, so that a fault can add one of its own.
    let rest = '';
    response.setEncoding('utf8').on('data', (chunk: string) => {
      const all = rest + chunk;
      const end = all.lastIndexOf('\n') + 1;
      rest = all.slice(end);
      pass(() => outgoing.write(this.lengthened(all.slice(0, end))));
    });
    response.on('end', () => pass(() => outgoing.end(rest))).on('error', () => pass(() => outgoing.destroy()));
    const watch: OpenWatch = {
      call,
      stall: () => void (kept ??= []),
      flow: () => {
        for (const step of kept ?? []) step();
        kept = undefined;
      },
      cut: () => void outgoing.destroy(),
      expire: () => {
        watch.stall();
        const object = { kind: 'Status', code: 410, reason: 'Expired', message: 'too old resource version' };
        outgoing.end(`${JSON.stringify({ type: 'ERROR', object })}\n`);
      },
    };
    this.watches.add(watch);
    // A fault may end a watch that the API server has just ended too.
    outgoing.on('error', () => undefined);
    outgoing.on('close', () => {
      this.watches.delete(watch);
      response.destroy();
    });
  }
}
