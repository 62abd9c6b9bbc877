/** HTTP to the API server over connections that are kept alive. The client library opens one for each call. */
import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { KubeError, type Status } from './errors.js';

export interface Exchange {
  method: string;
  path: string;
  body?: string;
  headers?: Record<string, string>;
  /** The longest silence, before the answer or within it. */
  timeoutMs: number;
  signal?: AbortSignal;
}

const CREDENTIALS_KEPT_MS = 10_000;

export class Transport {
  readonly server: string;
  private credentials?: { options: Promise<RequestOptions>; until: number };
  private pool?: { agent: http.Agent; certificates: string };

  constructor(private readonly config: KubeConfig) {
    this.server = (config.getCurrentCluster()?.server ?? '').replace(/\/$/, '');
  }

  /** Resolves with a successful response, whose body is yet to be read. */
  async open({ method, path, body, headers, timeoutMs, signal }: Exchange): Promise<IncomingMessage> {
    const { agent, auth, headers: identity } = await this.authenticate();
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const all = { 'user-agent': 'temporal-jobset', accept: 'application/json', ...identity, ...length, ...headers };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const { request } = this.server.startsWith('http:') ? http : https;
      const sent = request(this.server + path, {
        method,
        agent,
        auth,
        signal,
        headers: all,
      });
      sent.setTimeout(timeoutMs, () => sent.destroy(new Error(`no answer in ${timeoutMs / 1000} s`)));
      sent.on('response', resolve).on('error', reject).end(body);
    });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    if (code === 401) this.credentials = undefined;
    const retryAfterMs = (Number(response.headers['retry-after']) || 0) * 1000;
    throw new KubeError({ ...parseStatus(await text(response)), code }, retryAfterMs);
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private authenticate(): Promise<RequestOptions> {
    if (!this.credentials || performance.now() > this.credentials.until) {
      this.credentials = { options: this.loadCredentials(), until: performance.now() + CREDENTIALS_KEPT_MS };
    }
    return this.credentials.options;
  }

  private async loadCredentials(): Promise<RequestOptions> {
    const options: RequestOptions = { headers: {} };
    await this.config.applyToHTTPSOptions(options);
    // A token file usually ends with a newline, which no header may hold.
    const headers = options.headers as Record<string, string | undefined>;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    const certificates = JSON.stringify([options.ca, options.cert]);
    if (this.pool?.certificates !== certificates) {
      // The library's agent knows the proxy and the certificates, but closes each connection after one request.
      this.pool = { agent: Object.assign(options.agent as http.Agent, { keepAlive: true }), certificates };
    }
    return { ...options, agent: this.pool.agent };
  }
}

function parseStatus(body: string): Status {
  try {
    return JSON.parse(body) as Status;
  } catch {
    return { message: body.trim().slice(0, 500) || undefined };
  }
}
