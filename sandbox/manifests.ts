/** Puts the shipped CRD, policy and RBAC into the sandbox's cluster, so that its worker runs as it would in production. */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { jobSets } from '../model/api/resources.js';
import { SandboxError } from './errors.js';
import { packageFile } from './paths.js';

interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
}

export async function applyManifests(kube: Kube): Promise<void> {
  for (const file of ['crd', 'policy', 'agent-policy', 'namespace', 'rbac']) {
    for (const document of parseAllDocuments(readFileSync(packageFile(`deploy/${file}.yaml`), 'utf8'))) {
      await applyManifest(kube, document.toJS({ maxAliasCount: -1 }) as Manifest);
    }
  }
  // The garbage collector looks for new kinds only every 30 s, so it must find this one when it starts.
  for (let tries = 0; !(await unless([404, 429], kube.page(jobSets, {}, { query: { limit: 1 } }))); tries++) {
    if (tries > 300) throw new SandboxError('the API server accepted the JobSet CRD, but does not serve it');
    await sleep(100);
  }
}

export async function applyManifest(kube: Kube, manifest: Manifest): Promise<void> {
  const resource = { apiVersion: manifest.apiVersion, plural: `${manifest.kind.toLowerCase().replace(/y$/, 'ie')}s` };
  const query = { fieldManager: 'jobset-sandbox', force: true };
  await kube.patch(resource, manifest.metadata, 'apply', manifest, { query });
}
