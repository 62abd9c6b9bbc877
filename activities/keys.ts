/**
 * The workers' own key, in a Secret of their namespace, and the key of each closed namespace, in a ConfigMap there.
 * The roles that read a namespace's pod logs can read its ConfigMaps too.
 */
import { createHash, randomBytes } from 'node:crypto';
import type { CallOptions, Kube, Resource } from '../kube/client.js';
import { hasCode, orNothing, unless } from '../kube/errors.js';
import type { ConfigMap } from '../model/api/kubernetes.js';
import { KEY_NAME } from '../model/api/names.js';
import { configMaps, secrets } from '../model/api/resources.js';
import { SetupError } from '../model/setup-error.js';

/** A namespace that is made anew has another key, and maybe other people. */
const KEPT_MS = 10_000;
/** A workflow's task waits for this. */
const BRIEFLY = { timeoutMs: 2000, tries: 1 };

const newKey = (): string => randomBytes(32).toString('base64');

/** Whatever the object holds makes a key. */
const keyFrom = (text: string): Buffer => createHash('sha256').update(text).digest();

export async function readKey(kube: Kube, namespace: string, call?: CallOptions): Promise<Buffer | undefined> {
  const text = (await kube.get(configMaps, { namespace, name: KEY_NAME }, call))?.data?.key;
  return text ? keyFrom(text) : undefined;
}

/** Gives the key that is there, or else puts `key` there. */
async function ensure(
  kube: Kube,
  kind: Resource<ConfigMap>,
  namespace: string,
  key: string,
  call?: CallOptions,
): Promise<string> {
  const read = (): Promise<ConfigMap | undefined> => kube.get(kind, { namespace, name: KEY_NAME }, call);
  const draft = { metadata: { name: KEY_NAME }, immutable: true, data: { key } };
  const stored =
    (await read()) ?? (await unless([409], kube.create(kind, { namespace }, draft, call))) ?? (await read());
  return stored?.data?.key || key;
}

export class Keys {
  private readonly known = new Map<string, { key: Promise<Buffer>; until: number; needed: boolean }>();

  private constructor(
    private readonly kube: Kube,
    private readonly ownNamespace: string,
    private text: string,
  ) {}

  static async load(kube: Kube, ownNamespace: string): Promise<Keys> {
    try {
      return new Keys(kube, ownNamespace, await ensure(kube, secrets, ownNamespace, newKey()));
    } catch (cause) {
      if (!hasCode(cause, 403, 404)) throw cause;
      const remedy = cause.code === 404 ? 'run `jobset install`' : 'apply deploy/rbac.yaml';
      throw new SetupError(`cannot keep the workers' key: ${cause.message}; ${remedy}, or check --own-namespace`, {
        cause,
      });
    }
  }

  get own(): Buffer {
    return keyFrom(this.text);
  }

  /** Puts back a Secret that was deleted, or takes the key of a worker that has made a new one meanwhile. */
  async renewOwn(): Promise<void> {
    this.text = (await orNothing(ensure(this.kube, secrets, this.ownNamespace, this.text))) ?? this.text;
  }

  /** For a namespace that is known to have a JobSet. Anyone can name a namespace to Temporal, so only this makes a key. */
  provide(namespace: string): Promise<Buffer> {
    const known = this.known.get(namespace);
    return known?.needed ? this.of(namespace) : this.fetch(namespace, true);
  }

  /** Never fails. Where the ConfigMap cannot be had, the key is one that only the workers can get at. */
  of(namespace: string): Promise<Buffer> {
    const known = this.known.get(namespace);
    return known && performance.now() < known.until ? known.key : this.fetch(namespace, known?.needed ?? false);
  }

  /** For a payload whose key was wrapped with a Secret that is lost. An outage throws, so that the task is tried again. */
  published(namespace: string): Promise<Buffer | undefined> {
    return unless([403], readKey(this.kube, namespace, BRIEFLY));
  }

  private fetch(namespace: string, needed: boolean): Promise<Buffer> {
    const last = this.known.get(namespace)?.key;
    const read = needed
      ? ensure(this.kube, configMaps, namespace, newKey(), BRIEFLY).then(keyFrom)
      : readKey(this.kube, namespace, BRIEFLY);
    const entry = { key: orNothing(read).then(settle), until: performance.now() + KEPT_MS, needed };
    function settle(found: Buffer | undefined): Buffer | Promise<Buffer> {
      // Another worker may be about to make it.
      if (!found && !needed) entry.until = 0;
      return found ?? last ?? randomBytes(32);
    }
    this.known.set(namespace, entry);
    return entry.key;
  }
}
