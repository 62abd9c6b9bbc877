import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { expect } from '@jest/globals';
import selfsigned from 'selfsigned';
import { parse } from 'yaml';
import { writeKubeconfig } from '../support/accounts.js';
import { FAULTS } from '../support/faults.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { freeAddress, listen, Relay } from '../support/relay.js';
import { WorkerProcess } from '../support/worker-process.js';

const inRepository = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

async function get(address, path) {
  const response = await fetch(`http://${address}${path}`);
  return `${response.status} ${(await response.text()).trim()}`;
}

function certificate(commonName) {
  const extensions = [{ name: 'subjectAltName', altNames: [{ type: 2, value: commonName }] }];
  const pems = selfsigned.generate([{ name: 'commonName', value: commonName }], {
    keySize: 2048,
    algorithm: 'sha256',
    extensions,
  });
  return { cert: pems.cert, key: pems.private };
}

soloScenario(
  'metrics count what happened, and hold every name in the alert rules and the manual',
  { workers: 0, proxy: true },
  async (scene) => {
    const { submit, namespace, site, until } = scene;
    const address = await freeAddress();
    await site.startWorker(['--metrics', address, '--notify', `nobody=http://${await freeAddress()}/`]);
    const untilMetric = (pattern) =>
      until(`a metric matches ${pattern}`, async () =>
        new RegExp(`^${pattern}$`, 'm').test(await get(address, '/metrics')),
      );

    site.proxy.inject((call) => call.kind === 'create events', FAULTS.refused);
    const good = await submit(jobSet({ a: {} }, { name: 'good', failurePolicy: { maxRestarts: 1 } }));
    const bad = await submit(jobSet({ a: { simulate: { 'run-for': '0s', 'exit-code': 1 } } }, { name: 'bad' }));
    await scene.simulate({ 'ready-after': '1h' });
    await good.fail('a');
    await untilMetric('jobset_longest_restart_seconds [1-9].*');
    await good.until(() => good.timesCreated('a') === 2 && good.pods().some((pod) => pod.status.phase === 'Running'));
    await good.simulate('a', { 'ready-after': '0s' });
    await untilMetric(`jobset_recovery_seconds_count{namespace="${namespace}"} 1`);
    await untilMetric('jobset_longest_restart_seconds 0');
    await good.succeed();
    await Promise.all([good.result(), bad.result()]);

    const options = { 'hold-on-failure': '1h', notify: 'nobody' };
    const held = await submit(
      jobSet({ a: { simulate: { 'run-for': '0s', 'exit-code': 1 } } }, { name: 'held', options }),
    );
    const ofHeld = `jobset_condition_seconds{condition="Held",jobset_name="held",jobset_namespace="${namespace}"}`;
    await untilMetric(`${ofHeld} [1-9].*`);
    await untilMetric('jobset_undelivered_messages_total{receiver="nobody"} [1-9].*');
    await held.delete();
    await untilMetric(`${ofHeld} 0`);

    // No worker knows this type, so its tasks fail as those of a broken release would.
    await site.temporal.workflow.start('unknown', {
      taskQueue: site.taskQueue,
      workflowId: `${site.taskQueue}/unknown`,
    });
    await untilMetric('temporal_workflow_task_execution_failed{.*} [1-9].*');

    const lines = (await get(address, '/metrics')).split('\n');
    expect(lines.filter((line) => /^jobset_(completed|failed|restarts)_total/.test(line)).sort()).toEqual([
      `jobset_completed_total{jobset_name="good",namespace="${namespace}"} 1`,
      `jobset_failed_total{jobset_name="bad",namespace="${namespace}"} 1`,
      `jobset_restarts_total{jobset_name="good",namespace="${namespace}"} 1`,
    ]);
    expect(lines).toEqual(expect.arrayContaining(['jobset_watcher_active 1', 'jobset_temporal_reachable 1']));

    const texts = ['deploy/alerts.yaml', 'docs/operations.md', 'docs/troubleshooting.md'].map(inRepository);
    const named = new Set(texts.join().match(/\b(jobset|temporal)_(?!name(space)?\b)[a-z_]+/g));
    expect(named.size).toBeGreaterThan(10);
    expect([...named].filter((name) => !lines.some((line) => line.includes(`# TYPE ${name} `)))).toEqual([]);
  },
);

soloScenario(
  'a worker on mutual TLS waits out both servers, says so, and hands over on SIGTERM',
  { workers: 0 },
  async (scene) => {
    const { submit, namespace, site, until } = scene;
    const [server, client] = [certificate('temporal.example.com'), certificate('worker.example.com')];
    const toTemporal = new Relay(site.info.temporalAddress);
    const toCluster = new Relay(new URL(site.info.apiServer).host);
    const frontend = createTlsServer(
      { ...server, ca: client.cert, requestCert: true, ALPNProtocols: ['h2'] },
      toTemporal.pass,
    );
    const apiServer = createServer(toCluster.pass);
    const [health, metrics] = [await freeAddress(), await freeAddress()];
    const apiKey = 'an-api-key-that-must-stay-secret';
    const flags = ['--namespaces', namespace, '--http', health, '--metrics', metrics, '--log-level', 'debug'];
    const worker = new WorkerProcess('tls', flags, {
      ...site.env,
      KUBECONFIG: writeKubeconfig(site.folder, { cluster: { server: `https://${await listen(apiServer)}` } }),
      TEMPORAL_ADDRESS: await listen(frontend),
      TEMPORAL_API_KEY: apiKey,
      TEMPORAL_TLS_SERVER_NAME: 'temporal.example.com',
      TEMPORAL_TLS_SERVER_CA_CERT_DATA: server.cert,
      TEMPORAL_TLS_CLIENT_CERT_DATA: client.cert,
      TEMPORAL_TLS_CLIENT_KEY_DATA: client.key,
      JOBSET_KUBERNETES_ONLY: 'false',
    });
    site.workers.push(worker);
    const untilReadiness = (answer) =>
      until(`/readyz is ${answer}`, async () => (await get(health, '/readyz')) === answer);

    try {
      await worker.ready;
      const run = await submit(jobSet({ a: {}, b: {} }), 'client');
      await run.untilReady();
      expect(await get(health, '/readyz')).toBe('200 ok');

      toTemporal.cut();
      await untilReadiness('503 Temporal is unreachable');
      expect(await get(health, '/healthz')).toBe('200 ok');
      expect(await get(metrics, '/metrics')).toContain('jobset_temporal_reachable 0');
      toTemporal.mend();
      await untilReadiness('200 ok');

      toCluster.cut();
      await untilReadiness('503 Kubernetes is unreachable');
      expect(await get(metrics, '/metrics')).toContain('jobset_kube_requests_total{code="0",method="GET"}');
      await run.succeed('a');
      toCluster.mend();
      await untilReadiness('200 ok');
      await run.until(() => run.counters('a').succeeded === 1);

      const successor = await site.startWorker();
      const linesBefore = worker.log.length;
      expect(await worker.terminate()).toBe(0);
      expect(await site.watchingWorker()).toBe(successor);
      await run.succeed('b');
      expect(await run.result()).toMatchObject({ terminalState: 'Completed' });

      const lines = worker.log.map((line) => JSON.parse(line));
      expect(lines.slice(linesBefore).filter(({ level }) => level === 'error')).toEqual([]);
      expect(lines.map(({ msg }) => msg)).toEqual(
        expect.arrayContaining(['Temporal is unreachable', 'worker stopped']),
      );
      const aboutIt = lines.filter(({ workflowId }) => workflowId === scene.workflowId('js'));
      expect([...new Set(aboutIt.map((line) => line.jobSet))]).toEqual([`${namespace}/js`]);
      const { token } = parse(readFileSync(site.info.workerKubeconfig, 'utf8')).users[0].user;
      for (const secret of [apiKey, token, client.key.split('\r\n')[2]])
        expect(worker.log.join()).not.toContain(secret);
    } finally {
      for (const relay of [toTemporal, toCluster]) relay.cut();
      for (const listener of [frontend, apiServer]) listener.close();
    }
  },
);
