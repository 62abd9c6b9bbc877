// A payload codec that encrypts all that workers and clients store in Temporal.
//   export JOBSET_CODEC=examples/codec.js PAYLOAD_KEY=$(openssl rand -base64 32)
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';

const ENCODING = 'binary/aes-256-gcm';
const NONCE_END = 12;
const TAG_END = NONCE_END + 16;

const key = Buffer.from(process.env.PAYLOAD_KEY ?? '', 'base64');
if (key.length !== 32) throw new Error('PAYLOAD_KEY must be 32 bytes in base64');

function encrypt({ metadata, data }) {
  const nonce = randomBytes(NONCE_END);
  const cipher = createCipheriv('aes-256-gcm', key, nonce);
  const sealed = Buffer.concat([cipher.update(serialize({ metadata, data })), cipher.final()]);
  return { metadata: { encoding: Buffer.from(ENCODING) }, data: Buffer.concat([nonce, cipher.getAuthTag(), sealed]) };
}

function decrypt(payload) {
  // What was stored before the codec was turned on stays readable.
  if (Buffer.from(payload.metadata?.encoding ?? []).toString() !== ENCODING) return payload;
  const { data } = payload;
  const decipher = createDecipheriv('aes-256-gcm', key, data.subarray(0, NONCE_END));
  decipher.setAuthTag(data.subarray(NONCE_END, TAG_END));
  return deserialize(Buffer.concat([decipher.update(data.subarray(TAG_END)), decipher.final()]));
}

export default {
  encode: async (payloads) => payloads.map(encrypt),
  decode: async (payloads) => payloads.map(decrypt),
};
