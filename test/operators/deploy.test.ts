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
  expect(stdout).toMatch(/deployment\.apps[^]*poddisruptionbudget/);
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
  const binding = objects.find(({ kind, roleRef }) => kind === 'RoleBinding' && roleRef.name.endsWith('workloads'));
  expect(objects.find(({ kind }) => kind === 'ConfigMap').data.JOBSET_NAMESPACES).toBe(binding.metadata.namespace);
  // The example's own namespace does not exist here.
  binding.metadata.namespace = 'default';
  const list = { apiVersion: 'v1', kind: 'List', items: objects };
  expect(await kubectl([...dryRun, '-f', '-'], list)).toMatchObject({ code: 0, stderr: '' });
});

test.concurrent('deleting the base or the chart takes no CRD with it, and so no JobSet', async () => {
  for (const objects of [await build('deploy'), objectsIn(await template({}, '--include-crds'))]) {
    expect(namesOf(objects, 'CustomResourceDefinition')).toEqual([]);
    expect(namesOf(objects, 'Deployment')).toEqual(['temporal-jobset-worker']);
  }
});

test.concurrent("a receiver's URL comes from its Secret, and stands in no argument", async () => {
  const objects = objectsIn(
    await template({ notify: { team: { secret: 'slack' }, oncall: { secret: 'pager', key: 'hook' } } }),
  );
  const [{ env }] = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers;
  expect(env.slice(-3)).toEqual([
    { name: 'RECEIVER_URL_0', valueFrom: { secretKeyRef: { name: 'pager', key: 'hook' } } },
    { name: 'RECEIVER_URL_1', valueFrom: { secretKeyRef: { name: 'slack', key: 'url' } } },
    { name: 'JOBSET_NOTIFY', value: 'oncall=$(RECEIVER_URL_0),team=$(RECEIVER_URL_1)' },
  ]);
});

// Argo CD leaves out an object that is both.
test.concurrent('each hook has an account that is a hook at the same times, and at no other', async () => {
  const objects = objectsIn(await template({}));
  const timesOf = ({ metadata }) => metadata.annotations?.['helm.sh/hook'];
  const hooks = objects.filter(({ kind }) => kind === 'Job');
  expect(hooks.map(timesOf)).toEqual(['pre-install,pre-upgrade', 'post-delete']);
  for (const hook of hooks) {
    const named = objects.filter(({ metadata }) => metadata.name === hook.spec.template.spec.serviceAccountName);
    expect(named.map((object) => [object.kind, timesOf(object)]).sort()).toEqual(
      ['ClusterRole', 'ClusterRoleBinding', 'Job', 'ServiceAccount'].map((kind) => [kind, timesOf(hook)]),
    );
  }
});

test.concurrent(
  'the chart gives what the base does, but for where the settings stand and what its hook brings',
  async () => {
    const comparable = (objects) => {
      const kept = objects.filter(({ kind }) => !/^(Namespace|ConfigMap)/.test(kind));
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
    openNamespaces: ['default', 'ci'],
    codec: { secret: 'payloads' },
    env: [{ name: 'JOBSET_HTTP', value: '[::]:8080' }],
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
    JOBSET_CODEC: '/app/examples/codec.js',
    PAYLOAD_KEY: { name: 'payloads', key: 'key' },
    JOBSET_METRICS: ':9090',
  });
  expect(env.filter(({ name }) => name === 'JOBSET_HTTP')).toEqual(values.env);
  const install = items.find(({ kind, metadata }) => kind === 'Job' && metadata.name.endsWith('-install'));
  expect(install.spec.template.spec.containers[0].args).toEqual(['install', '--open=default,ci']);
  expect(args.slice(-2)).toEqual(['--default=progress-pattern=a, b: $$(c)$$', '--default=restart-backoff=10s']);
  expect([spec.priorityClassName, spec.securityContext.runAsUser]).toEqual(['high', undefined]);
  expect(namesOf(items, 'RoleBinding')).toEqual(['temporal-jobset-workloads', 'temporal-jobset-key']);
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
