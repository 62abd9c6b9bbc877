/**
 * `npm run generate`: writes deploy/policy.yaml, schema/, and the generated parts of the manual, the CRD and the
 * chart's schema. `npm run generate -- docs` writes the manual's alone, which needs no sandbox.
 */
import setUp from '../support/global-setup.js';
import tearDown from '../support/global-teardown.js';
import { readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { Kube } from '../../kube/client.js';
import { OPTION_NAMES } from '../../model/api/options.js';
import { inRepository } from '../support/manual.js';
import { sandbox } from '../support/sandbox.js';
import { CRD_FILE, generatedCrd } from './crd.js';
import { GENERATED_PAGES, generatedPage } from './docs.js';
import { generatedPolicy, POLICY_FILE } from './policy.js';
import { MANIFEST_SCHEMA_FILE, manifestSchema, PAYLOADS_SCHEMA_FILE, payloadsSchema } from './schema.js';

const VALUES_SCHEMA_FILE = new URL('../../deploy/values.schema.json', import.meta.url);

for (const page of GENERATED_PAGES) writeFileSync(inRepository(page), await generatedPage(page));
if (process.argv[2] === 'docs') process.exit();

writeFileSync(POLICY_FILE, generatedPolicy());
writeFileSync(PAYLOADS_SCHEMA_FILE, payloadsSchema());
const values = JSON.parse(readFileSync(VALUES_SCHEMA_FILE, 'utf8'));
values.properties.defaults.propertyNames.enum = OPTION_NAMES;
const style = { ...(await resolveConfig(VALUES_SCHEMA_FILE)), parser: 'json' };
writeFileSync(VALUES_SCHEMA_FILE, await format(JSON.stringify(values), style));
await setUp();
const kube = new Kube({ kubeconfig: sandbox().info.kubeconfig });
try {
  writeFileSync(CRD_FILE, await generatedCrd(kube));
  writeFileSync(MANIFEST_SCHEMA_FILE, await manifestSchema(kube));
} finally {
  kube.close();
  await tearDown();
}
