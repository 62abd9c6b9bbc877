/** `npm run generate`: writes deploy/policy.yaml, schema/, and the generated part of deploy/crd.yaml. */
import { writeFileSync } from 'node:fs';
import { Kube } from '../../kube/client.js';
import setUp from '../support/global-setup.js';
import tearDown from '../support/global-teardown.js';
import { sandbox } from '../support/sandbox.js';
import { CRD_FILE, generatedCrd } from './crd.js';
import { generatedPolicy, POLICY_FILE } from './policy.js';
import { MANIFEST_SCHEMA_FILE, manifestSchema, PAYLOADS_SCHEMA_FILE, payloadsSchema } from './schema.js';

writeFileSync(POLICY_FILE, generatedPolicy());
writeFileSync(PAYLOADS_SCHEMA_FILE, payloadsSchema());
await setUp();
const kube = new Kube({ kubeconfig: sandbox().info.kubeconfig });
try {
  writeFileSync(CRD_FILE, await generatedCrd(kube));
  writeFileSync(MANIFEST_SCHEMA_FILE, await manifestSchema(kube));
} finally {
  kube.close();
  await tearDown();
}
