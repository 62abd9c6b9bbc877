/** Keeps the payloads of a closed namespace from Temporal's readers, with AES-256-GCM. Histories hold this format. */
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { Payload } from '@temporalio/common';
import { withoutText } from '../model/api/access.js';
import { isObject, parseJson, without } from '../model/json.js';

const NONCE_END = 12;
const TAG_END = NONCE_END + 16;

/** The metadata that sealing adds. `key` is the namespace's, encrypted with the workers' own. */
const Field = { data: 'sealed', key: 'sealed-key', encoding: 'sealed-encoding', namespace: 'sealed-for' };

const textOf = (bytes: Uint8Array | null | undefined): string => Buffer.from(bytes ?? []).toString();

/** It opens for that namespace alone, so a copy cannot be had decoded in another. */
function encrypt(data: Uint8Array, key: Buffer, namespace: string): Buffer {
  const nonce = randomBytes(NONCE_END);
  const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(namespace));
  const encrypted = Buffer.concat([cipher.update(data), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), encrypted]);
}

function decrypt(data: Uint8Array = new Uint8Array(), key: Buffer, namespace: string): Buffer | undefined {
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, data.subarray(0, NONCE_END), { authTagLength: 16 });
    decipher.setAAD(Buffer.from(namespace)).setAuthTag(data.subarray(NONCE_END, TAG_END));
    return Buffer.concat([decipher.update(data.subarray(TAG_END)), decipher.final()]);
  } catch {
    return undefined;
  }
}

/** A summary, a number, and the word that a namespace is closed. */
function isPublic(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return true;
  const refusal = isObject(value) && (value.refusal ?? value);
  return isObject(refusal) && (refusal.kind === 'notAllowed' || refusal.kind === 'notFound');
}

/** What a reader without the key gets. Undefined for what only workers read. */
function publicPart(value: unknown): unknown {
  if (!isObject(value)) return undefined;
  // The input of a continued run. A worker of format 1 would end the run on an encoding that it does not know.
  if ('build' in value) return { takeUp: value.takeUp };
  // The Temporal UI's tab User Metadata.
  if ('definition' in value) return { ...value, currentDetails: 'The namespace is closed: see `jobset describe`.' };
  // A run's summary, whose labels are the manifest's.
  if ('costs' in value) return withoutText({ ...value, labels: undefined, costs: undefined });
  // A report, the answer to the query `logs`, and the input of a recovery hook.
  return 'attempts' in value || 'avoidedNodes' in value ? withoutText(value) : undefined;
}

export async function seal(
  payload: Payload,
  namespace: string,
  keys: { of(namespace: string): Promise<Buffer>; own: Buffer },
): Promise<Payload> {
  const { metadata, data } = payload;
  const value = parseJson(textOf(data));
  if (!data || isPublic(value)) return payload;
  const [key, shown] = [await keys.of(namespace), publicPart(value)];
  return {
    metadata: {
      ...metadata,
      ...(shown === undefined && { encoding: Buffer.from('binary/sealed') }),
      [Field.data]: encrypt(data, key, namespace),
      [Field.key]: encrypt(key, keys.own, namespace),
      [Field.encoding]: metadata?.encoding ?? Buffer.from(''),
      [Field.namespace]: Buffer.from(namespace),
    },
    data: Buffer.from(JSON.stringify(shown) ?? ''),
  };
}

/** The namespace that a payload is sealed for, if any. */
export function sealedFor({ metadata }: Payload): string | undefined {
  return textOf(metadata?.[Field.namespace]) || undefined;
}

/** The namespace's key, for a worker. */
export function keyIn({ metadata }: Payload, own: Buffer, namespace: string): Buffer | undefined {
  return decrypt(metadata?.[Field.key], own, namespace);
}

/** Undefined if the key does not fit. */
export function unseal(payload: Payload, key: Buffer | undefined, namespace: string): Payload | undefined {
  const { [Field.data]: sealed, [Field.encoding]: encoding } = payload.metadata ?? {};
  const data = key && decrypt(sealed, key, namespace);
  return data && encoding && { metadata: { ...without(payload.metadata ?? {}, Object.values(Field)), encoding }, data };
}
