import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { packageFile } from '../../sandbox/paths.js';
import { useHelm } from '../support/helm.js';
import { runProgram } from '../support/programs.js';
import { sandbox } from '../support/sandbox.js';

const { info } = sandbox();
const cache = mkdtempSync(join(tmpdir(), 'jobset-deploy-'));
afterAll(() => rmSync(cache, { recursive: true }));

const kubectl = (args, input?) =>
  runProgram(join(info.bin, 'kubectl'), ['--cache-dir', cache, ...args], {
    input,
    env: { KUBECONFIG: info.kubeconfig },
    cwd: fileURLToPath(new URL('../..', import.meta.url)),
  });
const dryRun = ['apply', '--server-side', '--force-conflicts', '--dry-run=server', '--validate=strict'];

function objectsIn({ stdout, stderr }) {
  expect(stderr).toBe('');
  return parseAllDocuments(stdout).map((document) => document.toJS({ maxAliasCount: -1 }));
}

const build = async (folder) => objectsIn(await kubectl(['kustomize', folder]));
const helm = useHelm();
const template = (values, ...flags) =>
  helm(['template', 'temporal-jobset', packageFile('deploy'), '--namespace=temporal-jobset', ...flags], values);

const namesOf = (objects, kind) => objects.filter((o) => o.kind === kind).map((o) => o.metadata.name);

test.concurrent('the API server accepts the base, with no warning from the restricted pod security level', async () => {
  const { code, stdout, stderr } = await kubectl([...dryRun, '-k', 'deploy']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/customresourcedefinition[^]*deployment\.apps[^]*poddisruptionbudget/);
});

test.concurrent("a pod of the Deployment is admitted to the workers' restricted namespace", async () => {
  const { template: given } = (await build('deploy')).find(({ kind }) => kind === 'Deployment').spec;
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    ...given,
    metadata: { name: 'worker', namespace: 'temporal-jobset' },
  };
  expect(await kubectl([...dryRun, '-f', '-'], pod)).toMatchObject({ code: 0, stderr: '' });
  delete pod.spec.securityContext;
  expect((await kubectl([...dryRun, '-f', '-'], pod)).stderr).toContain('violates PodSecurity');
});

test.concurrent('the confined overlay binds the rights to workloads in its namespace alone', async () => {
  const objects = await build('examples/deploy/confined');
  expect(namesOf(objects, 'ClusterRoleBinding')).toEqual(['temporal-jobset-cluster-reader']);
  const binding = objects.find(({ kind }) => kind === 'RoleBinding');
  expect(objects.find(({ kind }) => kind === 'ConfigMap').data.JOBSET_NAMESPACES).toBe(binding.metadata.namespace);
  // The example's own namespace does not exist here.
  binding.metadata.namespace = 'default';
  const list = { apiVersion: 'v1', kind: 'List', items: objects };
  expect(await kubectl([...dryRun, '-f', '-'], list)).toMatchObject({ code: 0, stderr: '' });
});

test.concurrent('the overlay for running beside upstream leaves the CRD out', async () => {
  const objects = await build('examples/deploy/beside-upstream');
  expect(namesOf(objects, 'CustomResourceDefinition')).toEqual([]);
  expect(namesOf(objects, 'Deployment')).toEqual(['temporal-jobset-worker']);
});

test.concurrent(
  'the chart gives what the base does, but for where the settings stand and what its hook brings',
  async () => {
    const comparable = (objects) => {
      const kept = objects.filter(
        ({ kind }) => !/^(Namespace|ConfigMap|CustomResource|ValidatingAdmission)/.test(kind),
      );
      const without = (key, value) =>
        ['env', 'envFrom', 'app.kubernetes.io/instance'].includes(key) ? undefined : value;
      const named = kept.map(({ metadata: { name, namespace }, ...rest }) => [
        `${rest.kind} ${namespace}/${name}`,
        rest,
      ]);
      return JSON.parse(JSON.stringify(Object.fromEntries(named), without));
    };
    expect(comparable(objectsIn(await template({}, '--no-hooks')))).toEqual(comparable(await build('deploy')));
  },
);

test.concurrent("the chart's values reach the workers, and the API server accepts the result", async () => {
  const values = {
    temporal: { address: 'cloud.example.com:7233', apiKey: { secret: 'key' }, tls: { clientSecret: 'pair' } },
    namespaces: ['default'],
    defaults: { 'restart-backoff': '10s', 'progress-pattern': 'a, b: $(c)$' },
    priorityClassName: 'high',
  };
  const items = objectsIn(await template(values));
  expect(await kubectl([...dryRun, '-f', '-'], { apiVersion: 'v1', kind: 'List', items })).toMatchObject({
    code: 0,
    stderr: '',
  });
  const { spec } = items.find(({ kind }) => kind === 'Deployment').spec.template;
  const [{ env, args }] = spec.containers;
  expect(
    Object.fromEntries(env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom.secretKeyRef])),
  ).toMatchObject({
    TEMPORAL_ADDRESS: 'cloud.example.com:7233',
    TEMPORAL_TLS: 'true',
    TEMPORAL_API_KEY: { name: 'key', key: 'api-key' },
    TEMPORAL_TLS_CLIENT_KEY_DATA: { name: 'pair', key: 'tls.key' },
    JOBSET_NAMESPACES: 'default',
  });
  expect(args.slice(-2)).toEqual(['--default=progress-pattern=a, b: $$(c)$$', '--default=restart-backoff=10s']);
  expect([spec.priorityClassName, spec.securityContext.runAsUser]).toEqual(['high', undefined]);
  expect(namesOf(items, 'RoleBinding')).toEqual(['temporal-jobset-workloads']);
  expect(namesOf(items, 'ClusterRoleBinding')).not.toContain('temporal-jobset-workloads');
});

test.concurrent('the chart has a PodMonitor and rules only where the cluster knows them', async () => {
  const kinds = ['PodMonitor', 'PrometheusRule'];
  const made = async (...flags) => objectsIn(await template({}, ...flags)).filter(({ kind }) => kinds.includes(kind));
  expect(await made()).toEqual([]);
  expect(await made(...kinds.map((kind) => `--api-versions=monitoring.coreos.com/v1/${kind}`))).toMatchObject([
    { spec: { podMetricsEndpoints: [{ port: 'metrics' }] } },
    { spec: { groups: [{ rules: expect.arrayContaining([expect.objectContaining({ alert: 'JobSetHeld' })]) }] } },
  ]);
});

test.concurrent.each([
  [{ temporal: { adress: 'x' } }, 'adress'],
  [{ defaults: { 'restart-bakoff': '1s' } }, 'restart-bakoff'],
  [{ namespaces: 'a,b' }, 'namespaces'],
])('the chart refuses %j', async (values, name) => {
  expect(await template(values)).toMatchObject({ code: 1, stderr: expect.stringContaining(name) });
});
