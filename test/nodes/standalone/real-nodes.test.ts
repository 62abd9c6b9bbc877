/** `--real-nodes` as a user meets it. Each test goes on in the folder that the one before left. */
import { expect, test } from '@jest/globals';
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { succeeded, until, workplace } from '../../support/commands.js';
import { commandOf, descendantsOf, isRunning, listeningAddresses } from '../../support/process-table.js';
import { changesSince, hostState } from '../host-state.js';

const { root, run, jobset } = workplace();
const dir = join(root, "it's a sandbox");
const before = hostState();

test('the demo goes from a failure through a restart to its result, and leaves the host as it was', async () => {
  const demo = await jobset(['demo', '--real-nodes', '2', '--dir', dir]).ended;
  expect(succeeded(demo)).toMatch(/attempt 0 failed: primes-workers-2[^]*Completed after 1 restart\nresult: 5761455 /);
  expect(demo.stderr).toContain('sandbox --real-nodes 2 --dir');
  expect(changesSince(before)).toEqual([]);
}, 300_000);

test('its folder is not for simulated pods', async () => {
  const { code, stderr } = await jobset(['sandbox', '--dir', dir]).ended;
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('has real nodes; add --real-nodes') });
});

test('a pod can read a host path and no more; SIGKILL leaves nothing, even of a frozen node', async () => {
  const data = join(root, 'my data');
  mkdirSync(data);
  chmodSync(data, 0o777);
  writeFileSync(join(data, 'greeting'), 'hello\n');
  const sandbox = jobset(['sandbox', '--real-nodes', '1', '--dir', dir, '--host-path', 'my data']);
  await sandbox.says('export PATH=');
  const inShell = (line) => run('sh', ['-ec', `${sandbox.output.stdout}${line}`]).ended;
  const container = {
    name: 'main',
    image: 'busybox',
    command: ['sleep', '1234'],
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const spec = { containers: [container], volumes: [{ name: 'data', hostPath: { path: data } }] };
  writeFileSync(
    join(root, 'pod.json'),
    JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'reader' }, spec }),
  );
  succeeded(await inShell('kubectl apply -f pod.json; kubectl wait --for=condition=Ready --timeout=90s pod/reader'));
  expect(await inShell("kubectl exec reader -- sh -c 'cat /data/greeting; touch /data/new'")).toMatchObject({
    stdout: 'hello\n',
    stderr: expect.stringContaining('Read-only file system'),
  });
  const inFirstZone = await inShell('kubectl get nodes -o name -l topology.kubernetes.io/zone=zone-0');
  expect(succeeded(inFirstZone)).toBe('node/node-0\n');

  const processes = descendantsOf(sandbox.pid);
  expect([...new Set(processes.flatMap(listeningAddresses))]).toEqual(['0100007F']);
  const sleeper = processes.find((pid) => commandOf(pid) === 'sleep 1234 ')!;
  succeeded(await inShell('kubectl annotate node node-0 sandbox.temporal-jobset.dev/down=frozen'));
  await until(() => /^State:\s+T/m.test(readFileSync(`/proc/${sleeper}/status`, 'utf8')), 'the node to freeze');
  expect(changesSince(before)).toContainEqual(expect.stringMatching(/^\+ cgroup /));
  expect(changesSince(before).filter((line) => !line.startsWith('+ cgroup '))).toEqual([]);
  await sandbox.signal('SIGKILL');
  await until(() => !processes.some(isRunning), 'its processes to end');
  expect(changesSince(before)).toEqual([]);
}, 300_000);
