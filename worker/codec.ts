/** What a worker does to each payload, around the user's codec: it seals, signs, and notes where a payload came from. */
import { createHmac, timingSafeEqual } from 'node:crypto';
import {
  defaultPayloadConverter,
  type Payload,
  type PayloadCodec,
  type SerializationContext,
} from '@temporalio/common';
import type { Cluster } from '../activities/context.js';
import { Mark } from '../model/api/access.js';
import { namespaceOfWorkflow } from '../model/api/names.js';
import { without } from '../model/json.js';
import { keyIn, seal, sealedFor, unseal } from '../temporal/sealing.js';

const SIGNATURE = 'signature';
const YES = Buffer.from('1');

const workflowOf = (context?: SerializationContext): string => (context?.type !== 'nexus' && context?.workflowId) || '';
const withMetadata = (payload: Payload, more: object): Payload => ({
  ...payload,
  metadata: { ...payload.metadata, ...more },
});
const hasSameData = (a: Payload, b?: Payload): boolean => Buffer.from(a.data ?? []).equals(Buffer.from(b?.data ?? []));

/** A codec that only compresses leaves small payloads as they are, and so tells nothing of who sent one. */
export async function encrypts(codec: PayloadCodec | undefined): Promise<boolean> {
  const sample = defaultPayloadConverter.toPayload('');
  return codec !== undefined && !hasSameData(sample, (await codec.encode([sample]))[0]);
}

/** `signs` is for the watcher alone: a worker's other payloads may repeat what a stranger sent. */
export function workerCodec(
  { settings, openness, keys }: Cluster,
  users: PayloadCodec | undefined,
  { signs = false } = {},
): PayloadCodec {
  const signatureOf = ({ data }: Payload, workflowId: string): Buffer =>
    createHmac('sha256', keys.own)
      .update(`${workflowId}\0`)
      .update(Buffer.from(data ?? []))
      .digest();
  const isSigned = (stored: Payload, clear: Payload, workflowId: string): boolean => {
    const signature = stored.metadata?.[SIGNATURE];
    return signature?.length === 32 && timingSafeEqual(signature, signatureOf(clear, workflowId));
  };
  /** One that does not open stays as it is. Throwing would let anyone wedge a workflow with a signal. */
  const opened = async (payload: Payload, namespace: string): Promise<Payload | undefined> =>
    unseal(payload, keyIn(payload, keys.own, namespace) ?? (await keys.published(namespace)), namespace);

  return {
    async encode(payloads, context) {
      const workflowId = workflowOf(context);
      const namespace = namespaceOfWorkflow(settings.taskQueue, workflowId);
      const isClosed = namespace !== undefined && !openness.isOpen(namespace);
      const sealed = isClosed ? await Promise.all(payloads.map((each) => seal(each, namespace, keys))) : payloads;
      const encoded = (await users?.encode(sealed, context)) ?? sealed;
      return signs
        ? encoded.map((each, i) => withMetadata(each, { [SIGNATURE]: signatureOf(payloads[i] ?? {}, workflowId) }))
        : encoded;
    },

    async decode(payloads, context) {
      const workflowId = workflowOf(context);
      const namespace = namespaceOfWorkflow(settings.taskQueue, workflowId);
      const decoded = (await users?.decode(payloads, context)) ?? payloads;
      const marked = decoded.map(async (payload, i) => {
        const stored = payloads[i] ?? {};
        const unsealed =
          namespace !== undefined && sealedFor(payload) === namespace ? await opened(payload, namespace) : undefined;
        const { metadata, data } = unsealed ?? payload;
        const isPlain = settings.encrypted && hasSameData(stored, payload);
        return withMetadata(
          { metadata: without(metadata ?? {}, Object.values(Mark)), data },
          {
            ...(isPlain && { [Mark.plain]: YES }),
            ...(isSigned(stored, { data }, workflowId) && { [Mark.signed]: YES }),
          },
        );
      });
      return Promise.all(marked);
    },
  };
}
