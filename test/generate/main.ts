/** `npm run generate`: writes deploy/policy.yaml, and the generated part of deploy/crd.yaml. */
import { writeFileSync } from 'node:fs';
import { Kube } from '../../kube/client.js';
import setUp from '../support/global-setup.js';
import tearDown from '../support/global-teardown.js';
import { sandbox } from '../support/sandbox.js';
import { CRD_FILE, generatedCrd } from './crd.js';
import { generatedPolicy, POLICY_FILE } from './policy.js';

writeFileSync(POLICY_FILE, generatedPolicy());
await setUp();
const kube = new Kube({ kubeconfig: sandbox().info.kubeconfig });
try {
  writeFileSync(CRD_FILE, await generatedCrd(kube));
} finally {
  kube.close();
  await tearDown();
}
