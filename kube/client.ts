/** Requests to the API server, as plain JSON, so that fields newer than the client library pass through. */
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type KubeSource, loadConfig } from './config.js';
import { hasCode, KubeError, unless } from './errors.js';
import { Gate, type Limits } from './gate.js';
import { type Exchange, Silence, Transport } from './transport.js';

export interface Resource<T> {
  apiVersion: string;
  plural: string;
  /** Never set: it carries the type of the objects. */
  object?: T;
}

export interface Address {
  namespace?: string;
  name?: string;
  subresource?: string;
}

export type Query = Record<string, string | number | boolean | undefined>;

export interface CallOptions {
  query?: Query;
  signal?: AbortSignal;
  /** Requests of one lane queue behind each other, and take turns with other lanes. */
  lane?: string;
  /** Runs just before each try is sent, after any wait. What it throws, the call throws. */
  before?: () => Promise<void>;
  /** For a request made in another's `before`, which would otherwise wait for the place that the other holds. */
  nested?: boolean;
  /** Asks for nothing but each object's metadata. */
  metadataOnly?: boolean;
  /** Called with each of the API server's warnings, such as those of Pod Security. */
  onWarning?: (text: string) => void;
  tries?: number;
  timeoutMs?: number;
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

export interface KubeOptions extends KubeSource, Partial<Limits> {
  /** Called after each try, with the error if it failed. */
  onResponse?: (method: string, error?: KubeError) => void;
}

const PATCH_TYPES = {
  json: 'application/json-patch+json',
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

const TIMEOUT_MS = 20_000;
const PAGE_SIZE = 500;

export class Kube {
  readonly server: string;
  private readonly transport: Transport;
  private readonly gate: Gate;

  constructor(private readonly options: KubeOptions = {}) {
    this.transport = new Transport(loadConfig(options));
    this.server = this.transport.server;
    this.gate = new Gate({ rate: options.rate ?? 1000, concurrency: options.concurrency ?? 100 });
  }

  /** Gives undefined if there is no such object. */
  get<T>(resource: Resource<T>, address: Address, options?: CallOptions): Promise<T | undefined> {
    return unless([404], this.request<T>('GET', pathOf(resource, address), undefined, options));
  }

  async page<T>(resource: Resource<T>, { namespace }: Address, options?: CallOptions): Promise<Page<T>> {
    const page = await this.request<Page<T>>('GET', pathOf(resource, { namespace }), undefined, options);
    // An empty list of metadata has null for its items.
    return { ...page, items: page.items ?? [] };
  }

  async list<T>(resource: Resource<T>, address: Address, options?: CallOptions): Promise<Page<T>> {
    return this.listAs(resource, address, (item) => item, options);
  }

  /** Holds one page of whole objects at a time, and of the others only what `keep` made of them. */
  async listAs<T, Kept>(
    resource: Resource<T>,
    address: Address,
    keep: (item: T) => Kept,
    options: CallOptions = {},
  ): Promise<Page<Kept>> {
    const items: Kept[] = [];
    for (let next: string | undefined; ;) {
      const query = { limit: PAGE_SIZE, ...options.query, continue: next };
      const page = await this.page(resource, address, { ...options, query });
      for (const item of page.items) items.push(keep(item));
      next = page.metadata.continue;
      if (!next) return { items, metadata: page.metadata };
    }
  }

  create<T>(resource: Resource<T>, address: Address, object: object, options?: CallOptions): Promise<T> {
    return this.request('POST', pathOf(resource, address), object, options);
  }

  replace<T>(resource: Resource<T>, address: Address, object: object, options?: CallOptions): Promise<T> {
    return this.request('PUT', pathOf(resource, address), object, options);
  }

  patch<T>(
    resource: Resource<T>,
    address: Address,
    type: keyof typeof PATCH_TYPES,
    patch: object,
    options?: CallOptions,
  ): Promise<T> {
    return this.request('PATCH', pathOf(resource, address), patch, options, PATCH_TYPES[type]);
  }

  /**
   * Deletes the object with this UID and no other. Gives undefined if it was gone already, and else the object as it
   * is now, or a Status for some kinds that go at once.
   */
  delete<T>(
    resource: Resource<T>,
    address: Address & { uid: string },
    how: { propagationPolicy?: 'Foreground' | 'Background' | 'Orphan'; gracePeriodSeconds?: number } = {},
    options?: CallOptions,
  ): Promise<T | { kind: 'Status' } | undefined> {
    // With a body, the API server ignores options in the query string.
    const body = { ...how, preconditions: { uid: address.uid } };
    const request = this.request<T>('DELETE', pathOf(resource, address), body, options);
    return this.unlessGone(resource, address, request, options);
  }

  /**
   * Gives undefined if a write that named a UID failed because that object is gone. The API server reports a UID
   * that differs as a conflict or as invalid, and as those have other causes too, a read settles it.
   */
  async unlessGone<T, Result>(
    resource: Resource<T>,
    { namespace, name, uid }: Address & { uid: string },
    write: Promise<Result>,
    options?: CallOptions,
  ): Promise<Result | undefined> {
    try {
      return await unless([404], write);
    } catch (error) {
      if (!hasCode(error, 409, 422)) throw error;
      const live = (await this.get(resource, { namespace, name }, options)) as
        { metadata: { uid: string } } | undefined;
      if (live?.metadata.uid === uid) throw error;
      return undefined;
    }
  }

  /** Opens a response that is read as it comes: a watch or a log. It is not tried again. */
  async stream<T>(resource: Resource<T>, address: Address, options: CallOptions = {}): Promise<Readable> {
    // A log in a lane keeps to the rate. It takes no place among those in flight, which a dead node would fill.
    if (address.subresource === 'log' && options.lane) await this.gate.pass(options.lane, () => Promise.resolve());
    const exchange = {
      method: 'GET',
      path: pathOf(resource, address) + queryString(options.query),
      headers: { accept: acceptHeader(options, 'PartialObjectMetadata') },
      timeoutMs: options.timeoutMs ?? 0,
      signal: options.signal,
    };
    return this.attempt(exchange, (response) => Promise.resolve(response));
  }

  /** Tries again after a passing failure, so a write must be safe to repeat. A timeout has used up the time for that. */
  async request<T>(
    method: string,
    path: string,
    body?: object,
    options: CallOptions = {},
    contentType = 'application/json',
  ): Promise<T> {
    const { signal, onWarning, tries = 3, timeoutMs = TIMEOUT_MS } = options;
    const exchange = {
      method,
      path: path + queryString(options.query),
      body: body && JSON.stringify(body),
      headers: {
        'content-type': contentType,
        accept: acceptHeader(options, 'PartialObjectMetadataList'),
        'accept-encoding': 'gzip',
      },
      timeoutMs,
      signal,
      onWarning,
    };
    const send = async (): Promise<T> => {
      signal?.throwIfAborted();
      await options.before?.();
      return this.attempt(exchange, async (response) => JSON.parse(await text(response)) as T);
    };
    for (let tried = 1; ; tried++) {
      try {
        if (!options.nested) return await this.gate.pass(options.lane ?? '', send);
        this.gate.charge();
        return await send();
      } catch (error) {
        if (!(error instanceof KubeError) || error.cause instanceof Silence || tried >= tries) throw error;
        // After a 401 the credentials are loaded afresh.
        if (!error.passing && !(error.code === 401 && tried === 1)) throw error;
        await sleep(error.retryAfterMs || 50 * 2 ** tried * (0.5 + Math.random()), undefined, { signal });
      }
    }
  }

  close(): void {
    this.transport.close();
  }

  private async attempt<T>(exchange: Exchange, read: (response: Readable) => Promise<T>): Promise<T> {
    const method = exchange.path.includes('watch=true') ? 'WATCH' : exchange.method;
    try {
      const result = await read(await this.transport.open(exchange));
      this.options.onResponse?.(method);
      return result;
    } catch (cause) {
      exchange.signal?.throwIfAborted();
      const { message, code } = cause as NodeJS.ErrnoException;
      const unreachable = { message: `cannot reach the Kubernetes API at ${this.server}: ${message || code}` };
      const error = cause instanceof KubeError ? cause : Object.assign(new KubeError(unreachable), { cause });
      error.request = requestOf(method, exchange.path);
      this.options.onResponse?.(method, error);
      throw error;
    }
  }
}

const VERBS: Record<string, string> = { POST: 'create', PUT: 'update' };
const RESOURCE_PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/?]+(?=\/))?\/([^/?]+)(\/[^/?]+)?(\/[^/?]+)?/;

/** A dry run has none: it is there to be refused. */
function requestOf(method: string, path: string): string | undefined {
  const [, plural, name, subresource = ''] = RESOURCE_PATH.exec(path) ?? [];
  if (!plural || path.includes('dryRun=')) return undefined;
  return `${method === 'GET' && !name ? 'list' : (VERBS[method] ?? method.toLowerCase())} ${plural}${subresource}`;
}

function pathOf({ apiVersion, plural }: Resource<unknown>, { namespace, name, subresource }: Address): string {
  const parts = [...(namespace === undefined ? [] : ['namespaces', namespace]), plural, name, subresource];
  const segments = parts.filter((part) => part !== undefined).map(segment);
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${segments.join('/')}`;
}

function segment(name: string): string {
  // Escaping leaves these as they are, and they would address another object.
  if (/^\.{0,2}$/.test(name)) throw new KubeError({ code: 400, message: `"${name}" is not a valid name` });
  return encodeURIComponent(name);
}

function queryString(query: Query = {}): string {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined);
  return pairs.map(([key, value], i) => `${i === 0 ? '?' : '&'}${key}=${encodeURIComponent(String(value))}`).join('');
}

function acceptHeader({ metadataOnly }: CallOptions, as: string): string {
  return metadataOnly ? `application/json;as=${as};g=meta.k8s.io;v=v1` : 'application/json, */*';
}
