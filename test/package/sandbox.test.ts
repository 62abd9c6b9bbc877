import { describe, expect, test } from '@jest/globals';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { startSandbox } from '../../sandbox/sandbox.js';
import { commandOf, descendantsOf, isRunning, listeningAddresses } from '../support/process-table.js';
import { manifest, succeeded, until, workplace } from '../support/commands.js';

const { root, run, jobset } = workplace();
const READY = 'export PATH=';
const infoOf = (dir) => JSON.parse(readFileSync(join(dir, 'sandbox.json'), 'utf8'));
const allEnd = (pids) => until(() => !pids.some(isRunning), 'its processes to end');

function folder(name, scripts = {}) {
  const path = join(root, name);
  mkdirSync(path);
  for (const [file, body] of Object.entries<string>(scripts)) {
    writeFileSync(join(path, file), `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`, { mode: 0o755 });
  }
  return path;
}

// Each of these goes on from where the one before left the sandbox.
describe('jobset sandbox', () => {
  const dir = join(root, "it's a sandbox");
  const usersKubeconfig = join(root, 'users-kubeconfig');
  const env = { KUBECONFIG: usersKubeconfig, TEMPORAL_NAMESPACE: 'elsewhere', JOBSET_TASK_QUEUE: 'elsewhere' };
  let sandbox: ReturnType<typeof jobset>;
  let first;
  const inShell = async (line) => succeeded(await run('sh', ['-ec', `${sandbox.output.stdout}${line}`]).ended);

  test('runs a JobSet with the settings that it prints, whatever settings the user has', async () => {
    writeFileSync(usersKubeconfig, 'untouched');
    writeFileSync(join(root, 'kept.json'), manifest('kept'));
    sandbox = jobset(['sandbox', '--dir', dir], { env });
    await sandbox.says(READY);
    first = infoOf(dir);
    expect(sandbox.output.stderr).toContain(first.uiAddress);
    await inShell('kubectl apply -f kept.json; jobset wait kept');
    expect(readFileSync(usersKubeconfig, 'utf8')).toBe('untouched');
  });

  test('listens on loopback alone, and keeps its folder private', () => {
    const addresses = [sandbox.pid, ...descendantsOf(sandbox.pid)].flatMap(listeningAddresses);
    expect([...new Set(addresses)]).toEqual(['0100007F']);
    expect(statSync(dir).mode & 0o777).toBe(0o700);
  });

  test('refuses to share its folder', async () => {
    const second = await jobset(['sandbox', '--dir', dir]).ended;
    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('already running') });
    expect(infoOf(dir)).toEqual(first);
  });

  test('starts its worker again when that dies', async () => {
    const worker = () => descendantsOf(sandbox.pid).find((pid) => commandOf(pid).includes('main.js worker'));
    const killed = worker()!;
    process.kill(killed, 'SIGKILL');
    await until(() => (worker() ?? killed) !== killed, 'a new worker');
    expect(sandbox.output.stderr).toContain('worker exited with code 137');
  });

  test('lends itself to a demo, which exits with 100 if the JobSet fails, and replaces only its own', async () => {
    writeFileSync(join(root, 'doomed.json'), manifest('doomed', { 'sandbox.temporal-jobset.dev/exit-code': '42' }));
    const demo = await jobset(['demo', 'doomed.json', '--dir', dir]).ended;
    expect(demo).toMatchObject({ code: 100, stderr: expect.stringContaining('Using the sandbox') });
    expect(demo.stdout).toContain('exit code 42');
    const clash = await jobset(['demo', 'kept.json', '--dir', dir]).ended;
    expect(clash).toMatchObject({ code: 1, stderr: expect.stringContaining('that no demo made') });
  });

  test('leaves no process after Ctrl-C', async () => {
    const processes = descendantsOf(sandbox.pid);
    expect(processes.length).toBeGreaterThanOrEqual(7);
    expect((await sandbox.signal('SIGINT')).code).toBe(0);
    expect(processes.filter(isRunning)).toEqual([]);
  });

  test('has its data and its ports again, but for a port that is taken', async () => {
    const squatter = createServer().listen(Number(new URL(first.apiServer).port), '127.0.0.1');
    sandbox = jobset(['sandbox', '--dir', dir, '--run-commands']);
    await sandbox.says(READY).finally(() => squatter.close());
    expect(infoOf(dir)).toMatchObject({ temporalAddress: first.temporalAddress, uiAddress: first.uiAddress });
    expect(infoOf(dir).apiServer).not.toBe(first.apiServer);
    expect(await inShell('kubectl get jobset kept -o jsonpath={.status.terminalState}')).toBe('Completed');
    expect(await inShell('temporal workflow describe -w jobset/default/kept -o json')).toContain('STATUS_COMPLETED');
    expect(await inShell('kubectl logs job/kept-only-0')).toContain('unable to retrieve container logs');
  });

  test("leaves no process after SIGKILL, not even one that has left its pod's group", async () => {
    await inShell('kubectl run sleeper --image=none --command -- setsid --fork --wait sleep 1234');
    await until(() => descendantsOf(sandbox.pid).some((pid) => commandOf(pid) === 'sleep 1234 '), 'the pod to run');
    const processes = descendantsOf(sandbox.pid);
    await sandbox.signal('SIGKILL');
    await allEnd(processes);
    expect(processes.length).toBeGreaterThanOrEqual(8);
  });

  test('with --context, starts only Temporal and a worker for that cluster', async () => {
    // This also shows that a folder is still good after SIGKILL.
    const cluster = await startSandbox({ dir, worker: false });
    try {
      const own = join(root, 'with-context');
      const options = { env: { KUBECONFIG: cluster.info.kubeconfig } };
      const mistyped = await jobset(['sandbox', '--dir', own, '--context', 'nope'], options).ended;
      expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('its contexts: jobset-sandbox') });

      sandbox = jobset(['sandbox', '--dir', own, '--context', 'jobset-sandbox'], options);
      await sandbox.says(READY);
      expect(descendantsOf(sandbox.pid).map(commandOf).join()).not.toMatch(/\/(etcd|kube-apiserver|node\/main\.js) /);
      writeFileSync(join(root, 'beside.json'), manifest('beside'));
      expect(await inShell('jobset apply -f beside.json --wait')).toContain('completed');
      await sandbox.signal('SIGTERM');
    } finally {
      await cluster.stop();
    }
  });
});

describe('a sandbox that cannot start', () => {
  const PROGRAMS = [
    'temporal',
    'bwrap',
    'etcd',
    'kube-apiserver',
    'kube-controller-manager',
    'kube-scheduler',
    'kubectl',
  ];
  const attempt = (name, PATH) =>
    jobset(['sandbox', '--dir', join(root, `${name}-data`)], {
      env: { PATH, XDG_CACHE_HOME: join(root, `${name}-cache`) },
    });

  test('says what to install', async () => {
    const { code, stderr } = await attempt('bare', folder('bare')).ended;
    expect(code).toBe(1);
    expect(stderr).toMatch(
      /not on PATH: temporal, bwrap, etcd.*\n.*micromamba, mamba or conda.*temporalio-cli=1\.7\.0/,
    );
  });

  test('quotes the program that failed, and stops the others', async () => {
    const pidFile = join(root, 'temporal.pid');
    const bin = folder('broken', {
      ...Object.fromEntries(PROGRAMS.map((name) => [name, 'exit 1'])),
      temporal: `echo $$ > ${pidFile}; exec sleep 1000`,
      etcd: `until [ -s ${pidFile} ]; do sleep 0.1; done; echo the disk is full; exit 3`,
    });
    const { code, stderr } = await attempt('broken', bin).ended;
    expect(code).toBe(1);
    expect(stderr).toMatch(/etcd exited with code 3.*\n +the disk is full/);
    expect(isRunning(Number(readFileSync(pidFile, 'utf8')))).toBe(false);
  });

  test('keeps nothing of an install that was killed or failed', async () => {
    const cache = join(root, 'install-cache', 'temporal-jobset');
    const begun = join(root, 'install-begun');
    const stalling = folder('stalling', { micromamba: `mkdir -p "$4/bin"; touch ${begun}; exec sleep 1000` });
    const killed = attempt('install', stalling);
    await until(() => existsSync(begun), 'the install to begin');
    const processes = descendantsOf(killed.pid);
    await killed.signal('SIGKILL');
    await allEnd(processes);

    const failing = folder('failing', { conda: 'mkdir -p "$4/bin"; echo no network; exit 1' });
    expect(await attempt('install', failing).ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no network'),
    });
    expect(readdirSync(cache)).toEqual([]);
  });

  test.each([[['--context', '']], [['--dir', '']], [['--context', 'kind', '--run-commands']]])(
    'refuses %j',
    async (flags) => {
      expect((await jobset(['sandbox', ...flags]).ended).code).toBe(2);
    },
  );

  test.each([
    [['--real-nodes', '0'], 2, 'a whole number from 1 to 8'],
    [['--real-nodes', '9'], 2, 'a whole number from 1 to 8'],
    [['--real-nodes', '2', '--run-commands'], 2, 'cannot be used with'],
    [['--load-image', 'a.tar'], 2, '--load-image needs --real-nodes'],
    [['--real-nodes', '2', '--load-image', 'missing.tar'], 1, 'cannot read the image archive'],
    [['--real-nodes', '2', '--load-image', process.execPath], 1, 'is no image archive'],
    [['--real-nodes', '2', '--host-path', 'missing'], 1, 'there is no such folder'],
    [['--real-nodes', '2', '--host-path', '/etc'], 1, 'they use that path'],
  ])('refuses %j', async (flags, code, reason) => {
    expect(await jobset(['sandbox', ...flags]).ended).toMatchObject({ code, stderr: expect.stringContaining(reason) });
  });

  test('says what real nodes need of the machine', async () => {
    const { code, stderr } = await jobset(['sandbox', '--real-nodes', '1'], { env: { PATH: folder('empty') } }).ended;
    expect(code).toBe(1);
    expect(stderr).toContain(
      `real nodes need ${process.getuid!() === 0 ? 'on PATH: unshare (from util-linux)' : 'root'}`,
    );
  });

  test('leaves alone a folder that holds other files', async () => {
    const dir = folder('occupied', { kubeconfig: 'mine' });
    const { code, stderr } = await jobset(['sandbox', '--dir', dir]).ended;
    expect({ code, files: readdirSync(dir) }).toEqual({ code: 1, files: ['kubeconfig'] });
    expect(stderr).toContain('holds other files');
  });
});
