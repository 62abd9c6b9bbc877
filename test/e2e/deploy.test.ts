import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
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

async function build(folder) {
  const { stdout, stderr } = await kubectl(['kustomize', folder]);
  expect(stderr).toBe('');
  return parseAllDocuments(stdout).map((document) => document.toJS({ maxAliasCount: -1 }));
}

const namesOf = (objects, kind) => objects.filter((o) => o.kind === kind).map((o) => o.metadata.name);

test.concurrent('the API server accepts the base, with no warning from the restricted pod security level', async () => {
  const { code, stdout, stderr } = await kubectl([...dryRun, '-k', 'deploy']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/customresourcedefinition[^]*deployment\.apps[^]*poddisruptionbudget/);
});

test.concurrent("a pod of the Deployment is admitted to the workers' restricted namespace", async () => {
  const { template } = (await build('deploy')).find(({ kind }) => kind === 'Deployment').spec;
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    ...template,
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
