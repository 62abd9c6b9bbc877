import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { namespaces } from '../../model/resources.js';
import { newAccount, writeKubeconfig } from '../support/accounts.js';
import { runJobset } from '../support/programs.js';
import { freeAddress, listen, Relay } from '../support/relay.js';
import { sandbox } from '../support/sandbox.js';

const { info } = sandbox();
const namespace = `kube-${randomBytes(4).toString('hex')}`;
const folder = mkdtempSync(join(tmpdir(), 'jobset-kube-'));
const opened: Kube[] = [];
const open = (options) => opened[opened.push(new Kube(options)) - 1]!;
const admin = open({ kubeconfig: info.kubeconfig });
const tokens = { first: '', second: '' };

async function whoAmI(kube: Kube) {
  const review = await kube.create<any>(
    { apiVersion: 'authentication.k8s.io/v1', plural: 'selfsubjectreviews' },
    {},
    {},
  );
  return review.status.userInfo.username.split(':').at(-1);
}

function twoMinutesPass() {
  const [wall, monotonic] = [Date.now() + 120_000, performance.now() + 120_000];
  const doNotFake: any = ['nextTick', 'queueMicrotask', 'setImmediate', 'setTimeout', 'clearTimeout', 'performance'];
  jest.useFakeTimers({ now: wall, doNotFake });
  jest.spyOn(performance, 'now').mockReturnValue(monotonic);
}

beforeAll(async () => {
  await admin.create(namespaces, {}, { metadata: { name: namespace } });
  for (const name of Object.keys(tokens)) tokens[name] = await newAccount(admin, namespace, name);
});

afterEach(() => {
  jest.restoreAllMocks();
  jest.useRealTimers();
});

afterAll(async () => {
  await admin.request('DELETE', `/api/v1/namespaces/${namespace}`);
  for (const kube of opened) kube.close();
  rmSync(folder, { recursive: true });
});

test('a token file is read again after it rotates', async () => {
  writeFileSync(join(folder, 'token'), tokens.first);
  const kube = open({ kubeconfig: writeKubeconfig(folder, { user: { tokenFile: 'token' } }) });
  expect(await whoAmI(kube)).toBe('first');
  writeFileSync(join(folder, 'token'), `${tokens.second}\n`);
  twoMinutesPass();
  expect(await whoAmI(kube)).toBe('second');
});

test('an exec plugin gives the token, and is asked again once that has expired', async () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const file = join(folder, 'credential.json');
  const issue = (token) => {
    const status = { token, expirationTimestamp: new Date(Date.now() + 60_000) };
    writeFileSync(file, JSON.stringify({ apiVersion, kind: 'ExecCredential', status }));
  };
  issue(tokens.first);
  const exec = { apiVersion, command: 'cat', args: [file] };
  const kube = open({ kubeconfig: writeKubeconfig(folder, { user: { exec } }) });
  expect(await whoAmI(kube)).toBe('first');
  twoMinutesPass();
  issue(tokens.second);
  expect(await whoAmI(kube)).toBe('second');
});

test('requests go through the proxy-url, over one connection', async () => {
  const target = new URL(info.apiServer).host;
  const relay = new Relay(target);
  const asked: unknown[] = [];
  const proxy = createServer().on('connect', (request, socket) => {
    asked.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    relay.pass(socket);
  });
  try {
    const cluster = { 'proxy-url': `http://${await listen(proxy)}` };
    const kube = open({ kubeconfig: writeKubeconfig(folder, { user: { token: tokens.first }, cluster }) });
    expect([await whoAmI(kube), await whoAmI(kube), await whoAmI(kube)]).toEqual(['first', 'first', 'first']);
    expect(asked).toEqual([target]);
  } finally {
    relay.cut();
    proxy.close();
  }
});

test('of several kubeconfigs, the first to name a thing wins, and a missing one is passed over', async () => {
  const files = [tokens.second, tokens.first].map((token) => writeKubeconfig(folder, { user: { token } }));
  expect(await whoAmI(open({ kubeconfig: [join(folder, 'absent'), ...files].join(delimiter) }))).toBe('second');
});

test('a server whose certificate is not trusted is refused', async () => {
  const kubeconfig = writeKubeconfig(folder, { cluster: { 'certificate-authority-data': undefined } });
  await expect(whoAmI(open({ kubeconfig }))).rejects.toThrow(/cannot reach the Kubernetes API at .*certificate/);
});

test('a server that is down is named', async () => {
  const server = `https://${await freeAddress()}`;
  const kube = open({ kubeconfig: writeKubeconfig(folder, { cluster: { server } }) });
  await expect(whoAmI(kube)).rejects.toThrow(`cannot reach the Kubernetes API at ${server}`);
});

test('a missing file, an unknown context and a broken file are each named, and no credential is quoted', () => {
  expect(() => new Kube({ kubeconfig: join(folder, 'absent') })).toThrow(/absent does not exist/);
  expect(() => new Kube({ kubeconfig: info.kubeconfig, context: 'prod' })).toThrow(
    /"prod"; its contexts: jobset-sandbox/,
  );
  const broken = join(folder, 'broken');
  writeFileSync(broken, 'users:\n- user: { token: hunter2\n');
  expect(() => new Kube({ kubeconfig: broken })).toThrow(/^cannot read the kubeconfig (?![^]*hunter2)/);
});

test('with no configuration at all, no cluster is guessed at', async () => {
  const env = { HOME: folder, TEMPORAL_ADDRESS: info.temporalAddress };
  expect(await runJobset(['install'], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: no Kubernetes cluster is configured.*\n$/),
  });
});
