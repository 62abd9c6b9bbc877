// These tests delete and replace the CRD, so they have a sandbox to themselves. Each goes on from the one before.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { CRD_NAME, POLICY_NAME } from '../../model/api/names.js';
import { crds } from '../../model/api/resources.js';
import { type Sandbox, startSandbox } from '../../sandbox/sandbox.js';
import { runJobset } from '../support/programs.js';

const dir = mkdtempSync(join(tmpdir(), 'jobset-install-'));
const crd = { name: CRD_NAME };
const policies = { apiVersion: 'admissionregistration.k8s.io/v1', plural: 'validatingadmissionpolicies' };
const schema = '/spec/versions/0/schema/openAPIV3Schema';
let sandbox: Sandbox;
let kube: Kube;

const jobset = (...args) =>
  runJobset(args, { env: { KUBECONFIG: sandbox.info.kubeconfig, TEMPORAL_ADDRESS: sandbox.info.temporalAddress } });

beforeAll(async () => {
  sandbox = await startSandbox({ dir, worker: false });
  kube = new Kube({ kubeconfig: sandbox.info.kubeconfig });
  await kube.delete(crds, (await kube.get(crds, crd))!.metadata);
  while (await kube.get(crds, crd)) await sleep(100);
});

afterAll(async () => {
  kube?.close();
  await sandbox?.stop();
  rmSync(dir, { recursive: true, force: true });
});

test('without the CRD, worker and doctor say to install it, and uninstall still works', async () => {
  expect(await jobset('worker')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: .*`jobset install`\n$/),
  });
  expect((await jobset('doctor')).stdout).toMatch(/^FAIL +CRD .*not installed\n +Run `jobset install`/m);
  expect(await jobset('uninstall')).toMatchObject({ code: 0, stdout: expect.stringContaining('Freed 0 Jobs') });
});

test('install says who may write the CRD', async () => {
  expect(await jobset('install', '--kubeconfig', sandbox.info.workerKubeconfig)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/forbidden.*\nRun `jobset install` as someone who may write CRDs/),
  });
});

test('install creates the CRD, and brings an older one of ours up to date', async () => {
  expect(await jobset('install')).toMatchObject({ code: 0, stdout: expect.stringContaining(`${CRD_NAME} created`) });
  const { spec } = (await kube.get(crds, crd))!;
  await kube.patch(crds, crd, 'json', [{ op: 'remove', path: '/spec/versions/0/additionalPrinterColumns' }]);
  expect((await jobset('install')).stdout).toContain(`${CRD_NAME} updated`);
  expect((await kube.get(crds, crd))!.spec).toEqual(spec);
});

test('install brings the admission policy, doctor checks it, and uninstall removes it', async () => {
  const policy = async () => /^(\w+) +admission policy +(.*)/m.exec((await jobset('doctor')).stdout)!.slice(1);
  expect(await policy()).toEqual(['ok', expect.stringContaining('refuses edits')]);
  await kube.patch(policies, { name: POLICY_NAME }, 'json', [{ op: 'remove', path: '/spec/validations/0' }]);
  expect((await policy())[1]).toBe('of another release');
  await jobset('install');
  expect((await policy())[0]).toBe('ok');
  expect((await jobset('uninstall')).stdout).toContain('Removed the admission policy');
  expect((await policy())[1]).toMatch(/^missing/);
});

test("install leaves upstream's CRD alone, and says what follows from that", async () => {
  const before = await kube.patch(crds, crd, 'json', [
    { op: 'replace', path: `${schema}/description`, value: 'Theirs' },
  ]);
  expect(await jobset('install')).toMatchObject({ code: 0, stdout: expect.stringMatching(/left alone\n.*managedBy/) });
  expect((await kube.get(crds, crd))!.metadata.generation).toBe(before.metadata.generation);
  expect((await jobset('doctor')).stdout).toMatch(/^ok +CRD +upstream's/m);
  expect(await kube.get(policies, { name: POLICY_NAME })).toBeUndefined();
});
