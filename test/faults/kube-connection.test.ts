import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { parse } from 'yaml';
import { Kube } from '../../kube/client.js';
import { namespaces, pods } from '../../model/api/resources.js';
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

const plugin = (script: string, more = {}) => {
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'sh', args: ['-c', script], ...more };
  return open({ kubeconfig: writeKubeconfig(folder, { user: { exec } }) });
};

test('an exec plugin is told of the cluster, and is asked again when its token is turned down', async () => {
  const [revoked, good] = ['revoked', tokens.second].map((token) => JSON.stringify({ status: { token } }));
  const told = join(folder, 'told');
  const script = `if [ -e ${told} ]; then echo '${good}'; else echo '${revoked}'; fi; echo "$KUBERNETES_EXEC_INFO" >${told}`;
  expect(await whoAmI(plugin(script, { provideClusterInfo: true }))).toBe('second');
  expect(JSON.parse(readFileSync(told, 'utf8'))).toMatchObject({
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: { server: info.apiServer } },
  });
});

test.each([
  ['echo log in first >&2; exit 3', /plugin sh failed with exit code 3: log in first$/],
  ['echo hunter2', /plugin sh printed no ExecCredential$/],
  ['echo waiting for a browser >&2; exec sleep 60', /plugin sh gave no answer in 15 s. waiting for a browser$/],
])('an exec plugin that does `%s` is named, in its own words', async (script, message) => {
  await expect(whoAmI(plugin(script))).rejects.toThrow(message);
});

test('a long list comes compressed, and no more than a page of it is held whole', async () => {
  const configMaps = { apiVersion: 'v1', plural: 'configmaps' };
  const data = { text: 'x'.repeat(100_000) };
  for (const name of 'abcd') await admin.create(configMaps, { namespace }, { metadata: { name }, data });
  const relay = new Relay(new URL(info.apiServer).host);
  const sockets: Socket[] = [];
  const server = createTcpServer((socket) => sockets.push(socket) && relay.pass(socket));
  const user = parse(readFileSync(info.kubeconfig, 'utf8')).users[0].user;
  const kubeconfig = writeKubeconfig(folder, { user, cluster: { server: `https://${await listen(server)}` } });
  let pages = 0;
  const kube = open({ kubeconfig, onResponse: () => pages++ });
  const query = { limit: 2, fieldSelector: 'metadata.name!=kube-root-ca.crt' };
  const { items } = await kube.listAs<any, string>(configMaps, { namespace }, (map) => map.metadata.name + pages, {
    query,
  });
  relay.cut();
  server.close();
  expect(items).toEqual(['a1', 'b1', 'c2', 'd2']);
  expect(sockets.reduce((sum, { bytesWritten }) => sum + bytesWritten, 0)).toBeLessThan(50_000);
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

test("a worker's reads of logs keep to the rate", async () => {
  const kube = open({ kubeconfig: info.kubeconfig, rate: 5 });
  const read = () => kube.stream(pods, { namespace, name: 'absent', subresource: 'log' }, { lane: 'logs' });
  const from = performance.now();
  await Promise.all(Array.from({ length: 6 }, () => expect(read()).rejects.toMatchObject({ code: 404 })));
  // The first goes at once, and the other five take a second.
  expect(performance.now() - from).toBeGreaterThan(990);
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
