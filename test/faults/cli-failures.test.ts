/** What the command line says when it is used wrongly, or something that it needs is not there. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { devNull } from 'node:os';
import { expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { jobSet, runJobset } from '../support/harness.js';
import { sandbox } from '../support/sandbox.js';

const manifest = jobSet({ w: {} });

const jobset = (line: string, input?: object | string, env = {}) =>
  runJobset(line.split(' '), {
    input,
    env: { TEMPORAL_ADDRESS: sandbox().info.temporalAddress, TEMPORAL_CONFIG_FILE: devNull, ...env },
  });

async function listen() {
  const server = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { server, address: `127.0.0.1:${(server.address() as AddressInfo).port}` };
}

test.concurrent('version, and help with examples', async () => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  expect(await jobset('version')).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
  expect(await jobset('--help')).toMatchObject({ code: 0, stdout: expect.stringContaining('Examples:') });
  expect(await jobset('apply --help')).toMatchObject({ code: 0, stdout: expect.stringContaining('  jobset apply -f') });
});

test.concurrent.each([
  ['aply', 'Did you mean apply?'],
  ['apply', '--filename'],
  ['apply -f - --timeout 1m', '--timeout needs --wait'],
  ['apply -f - --dry-run --wait', 'cannot be used with'],
  ['apply -f - -f - --cron @daily --watch', 'cannot be used with'],
  ['get -o table', 'wide, json, yaml, name'],
  ['get js -A', 'together with -A'],
  ['get ../secrets', 'not a valid name'],
  ['wait js --timeout 5', 'with its unit'],
  ['wait js --for done', 'The goals are'],
  ['logs js --tail many', 'whole number'],
  ['delete', 'either the names of JobSets or -f'],
  ['get --temporal-address http://127.0.0.1:1', 'host:port'],
  ['get --temporal-profile nothing', "Profile 'nothing' not found"],
  ['get --codec ./nothing.js', 'cannot load the codec'],
])('`jobset %s` exits 2', async (line, message) => {
  const { code, stdout, stderr } = await jobset(line);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test.concurrent.each([
  [{ TEMPORAL_CONFIG_FILE: 'nothing.toml' }, 'nothing.toml, which does not exist'],
  [{ TEMPORAL_TLS: 'yes' }, 'not true or false'],
  [{ TEMPORAL_TLS_CLIENT_CERT_DATA: 'x' }, 'both a client certificate and its key'],
])('the setting %j is refused', async (env, message) => {
  expect(await jobset('get', undefined, env)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test.concurrent('with Temporal unreachable, one line says so, and a manifest is still checked first', async () => {
  const { server, address } = await listen();
  await once(server.close(), 'close');
  const env = { TEMPORAL_ADDRESS: address };
  const down = await jobset('apply -f -', manifest, env);
  expect(down).toMatchObject({ code: 1, stdout: '' });
  expect(down.stderr).toMatch(new RegExp(`^error: cannot reach Temporal at ${address}: .*ECONNREFUSED.*\n$`));

  expect(await jobset('apply -f - --dry-run=client', manifest, env)).toMatchObject({ code: 0 });
  const elsewhere = { ...manifest, metadata: { name: 'js', namespace: 'a' } };
  expect(await jobset('apply -f - -n b', elsewhere, env)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/:1:\d+ metadata\.namespace: is "a"/),
  });
  const twice = { apiVersion: 'v1', kind: 'List', items: [manifest, manifest] };
  expect(await jobset('apply -f -', twice, env)).toMatchObject({ code: 2, stderr: expect.stringContaining('twice') });
});

test.concurrent('a server that never answers, or lacks the namespace, gets one line too', async () => {
  const { server, address } = await listen();
  const [silent, lacking] = await Promise.all([
    jobset(`get --temporal-address ${address}`).finally(() => server.close()),
    jobset('get --temporal-namespace nothing'),
  ]);
  expect(silent).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .*no answer in 5 s.*\n$/) });
  expect(lacking).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .*no namespace "nothing".*\n$/) });
});

test.concurrent('with no worker, apply says so and leaves nothing for a later worker to do', async () => {
  const queue = randomUUID();
  const { code, stderr } = await jobset(`apply -f - --task-queue ${queue}`, manifest);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: no worker serves the task queue .*\n$/)]);

  const connection = await Connection.connect({ address: sandbox().info.temporalAddress });
  try {
    const { workflow } = new Client({ connection });
    const left: string[] = [];
    for (const division of ['', ' AND TemporalNamespaceDivision = "JobSetRequest"']) {
      for await (const { workflowId, type } of workflow.list({ query: `TaskQueue = "${queue}"${division}` })) {
        left.push(`${type} ${(await workflow.getHandle(workflowId).describe()).status.name}`);
      }
    }
    expect(left).toEqual(['jobSetRequest TERMINATED']);
  } finally {
    await connection.close();
  }
});
