/** Where a connection goes, and that its credentials stay out of errors. */
import { inspect } from 'node:util';
import { afterEach, expect, test } from '@jest/globals';
import { proxyFor } from '../../kube/proxy.js';
import { hideSecretsIn, secretsOf } from '../../temporal/secrets.js';
import { loadTemporalSettings } from '../../temporal/settings.js';

const KEY = 'tmprl-0123456789';
const original = process.env;
afterEach(() => void (process.env = original));

function settingsWith(env: Record<string, string>) {
  process.env = { HOME: '/nonexistent', ...env };
  return loadTemporalSettings();
}

test.each([
  ['https://api.example.com', '', true],
  ['https://api.example.com', '*', false],
  ['https://api.example.com', 'other.com, EXAMPLE.com', false],
  ['https://example.com', '.example.com', true],
  ['https://api.example.com', '*.example.com', false],
  ['https://badexample.com', 'example.com', true],
  ['https://api.example.com', 'example.com:443', false],
  ['https://api.example.com:6443', 'example.com:443', true],
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.128.0.1', '10.96.0.0/12,10.0.0.0/99', true],
  ['https://[fd00::1]:6443', 'fd00::/8', false],
  ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
  ['https://127.0.0.1:6443', '', false],
  ['https://localhost', '', false],
  ['http://api.example.com', '', false],
])('with HTTPS_PROXY, %s under NO_PROXY=%s goes through the proxy: %s', (server, exempt, proxied) => {
  const env = { https_proxy: 'proxy.example.com:3128', NO_PROXY: exempt };
  expect(proxyFor(server, env)).toBe(proxied ? 'http://proxy.example.com:3128' : undefined);
});

test.each(['\n', '\r\n', ' '])('an API key that ends in %j is the key', async (end) => {
  expect((await settingsWith({ TEMPORAL_API_KEY: KEY + end })).connection.apiKey).toBe(KEY);
});

test.each([
  [{ TEMPORAL_API_KEY: `${KEY}\n${KEY}` }, 'the API key holds a line break'],
  [{ TEMPORAL_GRPC_META_AUTHORIZATION: `Bearer ${KEY}\u00e9` }, 'the header authorization holds'],
  [{ TEMPORAL_ADDRESS: `me:${KEY}@host:7233` }, 'is not of the form host:port'],
  [{ TEMPORAL_API_KEY: KEY, TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: 'true' }, 'TEMPORAL_TLS_SERVER_NAME'],
])('%j is refused, without the secret', async (env, cause) => {
  const printed = inspect(await settingsWith(env).catch((error) => error));
  expect(printed).toContain(cause);
  expect(printed).not.toContain(KEY);
});

test("a secret that a server quotes is hidden in the error's causes too", () => {
  const cause = Object.assign(new Error(`bad token ${KEY}`), { details: `via http://me:${KEY}x@proxy` });
  const error = new Error('namespace default: refused', { cause });
  hideSecretsIn(error, secretsOf({ metadata: { authorization: `Bearer ${KEY}`, 'temporal-namespace': 'default' } }));
  expect(inspect(error)).toMatch(/namespace default: refused[^]*bad token \[hidden\][^]*http:\/\/\[hidden\]@proxy/);
  expect(inspect(error)).not.toContain(KEY);
});
