import { expect, test } from '@jest/globals';
import { defaultPayloadConverter as converter } from '@temporalio/common';
import fc from 'fast-check';
import { keyIn, seal, unseal } from '../../temporal/sealing.js';
import { asText } from '../support/histories.js';

const [key, own, other] = [1, 2, 3].map((byte) => Buffer.alloc(32, byte)) as [Buffer, Buffer, Buffer];
const sealed = (value) => seal(converter.toPayload(value), 'ml', { own, of: () => Promise.resolve(key) });
const valueOf = (payload) => payload && converter.fromPayload(payload);

test('an object opens whole with the key of its namespace, and in no other way', async () => {
  const property = fc.asyncProperty(
    fc.jsonValue(),
    fc.constantFrom('attempts', 'carried', 'spec'),
    async (json, field) => {
      const value = JSON.parse(JSON.stringify({ [field]: [{ json, note: 'm4rker' }] }));
      const payload = await sealed(value);
      expect(asText(payload)).not.toContain('m4rker');
      expect(valueOf(unseal(payload, keyIn(payload, own, 'ml'), 'ml'))).toEqual(value);
      expect([unseal(payload, other, 'ml'), unseal(payload, key, 'ci'), keyIn(payload, other, 'ml')]).toEqual([
        undefined,
        undefined,
        undefined,
      ]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a report shows names, states, times and counts, and no other text, also of a field yet to come', async () => {
  const cause = { pod: 'p', exitCode: 1, error: 'secret', lastLines: ['a', 'b'], future: 'secret' };
  expect(valueOf(await sealed({ name: 'js', state: 'Failed', attempts: [{ cause }] }))).toEqual({
    name: 'js',
    state: 'Failed',
    attempts: [{ cause: { ...cause, error: '(sealed)', lastLines: ['(sealed)'], future: '(sealed)' } }],
  });
});

test('a payload as histories hold it opens', () => {
  const stored = {
    encoding: 'YmluYXJ5L3NlYWxlZA==',
    sealed: 'ZjoCewLCPd6UBVTMxnssGKWg7KBN2Xbed4FVzrctA1v/iU6jIFX9Uu0Q6A==',
    'sealed-key': 'tM53TmK2cB8GzHtf1pIKkCJzqSMFGHzup5FXlkFmbyhl36FM1A3inG8732XHdS6FtqgDX7IDe51TTftr',
    'sealed-encoding': 'anNvbi9wbGFpbg==',
    'sealed-for': 'bWw=',
  };
  const metadata = Object.fromEntries(
    Object.entries(stored).map(([name, text]) => [name, Buffer.from(text, 'base64')]),
  );
  expect(valueOf(unseal({ metadata }, keyIn({ metadata }, own, 'ml'), 'ml'))).toEqual({ note: 'kept' });
});
