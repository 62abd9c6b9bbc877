/** The servers of the sandbox, as other users and web pages of this machine meet them. */
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readlinkSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { namespaces } from '../../model/api/resources.js';
import { commandOf, descendantsOf } from '../support/process-table.js';
import { sandbox } from '../support/sandbox.js';

const { info } = sandbox();
const NOBODY = 65534;
const portOf = (address: string) => address.split(':').at(-1)!;

async function statusOf(method: string, path: string, headers = {}) {
  const [response] = (await once(request(info.uiAddress + path, { method, headers }).end(), 'response')) as [
    IncomingMessage,
  ];
  return response.resume().statusCode;
}

/** Only root can be another user. */
const asRoot = process.getuid?.() === 0 ? test : test.skip;

asRoot.each([info.temporalAddress, info.uiAddress])(
  'another user gets no byte from Temporal, and we do (%#)',
  async (address) => {
    const script = `const socket = require('net').connect(${portOf(address)}, '127.0.0.1');
    socket.write('GET / HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\n\\r\\n');
    socket.on('data', () => (console.log('answered'), process.exit())).on('error', ({ code }) => console.log(code));`;
    const as = async (uid: number) =>
      (await promisify(execFile)(process.execPath, ['-e', script], { uid, cwd: '/' })).stdout;
    expect([await as(0), await as(NOBODY)]).toEqual(['answered\n', 'ECONNRESET\n']);
  },
);

test("none of Temporal's other ports is on this machine's network", () => {
  const servers = descendantsOf(process.pid).filter((pid) => /^\S*\/temporal server /.test(commandOf(pid)));
  expect(servers).toHaveLength(1);
  expect(readlinkSync(`/proc/${servers[0]}/ns/net`)).not.toBe(readlinkSync('/proc/self/ns/net'));
});

test('the UI answers its own address and its own pages alone', async () => {
  const path = '/api/v1/namespaces';
  expect(await statusOf('GET', path)).toBe(200);
  expect(await statusOf('GET', path, { host: `localhost:${portOf(info.uiAddress)}` })).toBe(200);
  expect(await statusOf('GET', path, { host: `rebound.example:${portOf(info.uiAddress)}` })).toBe(403);
  const foreign = { origin: 'http://page.example', 'content-type': 'text/plain' };
  expect(await statusOf('POST', `${path}/default/workflows/id`, foreign)).toBe(403);
});

test('a watch with bookmarks and no version begins with what exists', async () => {
  const kube = new Kube({ kubeconfig: info.kubeconfig });
  const query = { watch: 'true', allowWatchBookmarks: 'true', fieldSelector: 'metadata.name=default' };
  const [first] = await once(await kube.stream(namespaces, {}, { query }), 'data').finally(() => kube.close());
  expect(String(first)).toMatch(/^{"type":"ADDED"/);
});
