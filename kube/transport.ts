/** HTTP to the API server over connections that are kept alive. The client library opens one for each call. */
import type { KubeConfig } from '@kubernetes/client-node';
import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { pipeline, type Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { KubeError, type Status } from './errors.js';
import { type ExecConfig, type ExecCredential, runPlugin } from './exec-plugin.js';

export interface Exchange {
  method: string;
  path: string;
  body?: string;
  headers?: Record<string, string>;
  /** The longest silence, before the answer or within it. */
  timeoutMs: number;
  signal?: AbortSignal;
  onWarning?: (text: string) => void;
}

export class Silence extends Error {}

const CREDENTIALS_KEPT_MS = 10_000;

export class Transport {
  readonly server: string;
  private credentials?: { options: Promise<RequestOptions>; until: number };
  private pool?: { agent: http.Agent; certificates: string };
  private readonly plugin?: () => Promise<ExecCredential>;
  private issued?: ExecCredential;

  constructor(private readonly config: KubeConfig) {
    const [cluster, user] = [config.getCurrentCluster(), config.getCurrentUser()];
    // Errors and logs name the server, so a password in its URL stays out. The API server has no use for one.
    this.server = (cluster?.server ?? '').replace(/\/$/, '').replace(/(?<=^\w+:\/\/)[^/]*@/, '');
    if (!cluster || !user?.exec) return;
    this.plugin = () => runPlugin(user.exec as ExecConfig, cluster);
    config.users = [{ ...user, exec: undefined }];
  }

  /** Resolves with a successful response, whose body is yet to be read. */
  async open({ method, path, body, headers, timeoutMs, signal, onWarning }: Exchange): Promise<Readable> {
    const credentials = this.authenticate();
    const { agent, auth, headers: identity } = await credentials;
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const all = { 'user-agent': 'temporal-jobset', accept: 'application/json', ...identity, ...length, ...headers };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const { request } = this.server.startsWith('http:') ? http : https;
      const sent = request(this.server + path, { method, agent, auth, signal, headers: all });
      sent.setTimeout(timeoutMs, () => sent.destroy(new Silence(`no answer in ${timeoutMs / 1000} s`)));
      sent.on('response', resolve).on('error', reject).end(body);
    });
    const code = response.statusCode ?? 0;
    for (const warning of (onWarning && response.headersDistinct.warning) ?? []) {
      onWarning?.(warning.replace(/^299 \S+ "|"$/g, '').replace(/\\(.)/g, '$1'));
    }
    // An error of either stream shows on the last.
    const content =
      response.headers['content-encoding'] === 'gzip' ? pipeline(response, createGunzip(), () => undefined) : response;
    if (code < 300) return content;
    if (code === 401 && this.credentials?.options === credentials) this.credentials = this.issued = undefined;
    const retryAfterMs = (Number(response.headers['retry-after']) || 0) * 1000;
    throw new KubeError({ ...parseStatus(await text(content)), code }, retryAfterMs);
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private authenticate(): Promise<RequestOptions> {
    if (this.credentials && performance.now() < this.credentials.until) return this.credentials.options;
    const credentials = { options: this.loadCredentials(), until: Infinity };
    const keep = (): number => {
      const left = Date.parse(this.issued?.expirationTimestamp ?? '') - Date.now();
      return (credentials.until = performance.now() + Math.min(CREDENTIALS_KEPT_MS, left > 0 ? left : Infinity));
    };
    credentials.options.then(keep, keep);
    this.credentials = credentials;
    return credentials.options;
  }

  /** What a plugin issued serves until it expires or the API server turns it down. */
  private async pluginOptions(): Promise<RequestOptions> {
    if (!this.issued || Date.parse(this.issued.expirationTimestamp ?? '') <= Date.now()) {
      this.issued = await this.plugin?.();
    }
    const { token, clientCertificateData: cert, clientKeyData: key } = this.issued ?? {};
    return { cert, key, headers: token ? { Authorization: `Bearer ${token}` } : {} };
  }

  private async loadCredentials(): Promise<RequestOptions> {
    const options = await this.pluginOptions();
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
