/** The JSON Schemas of schema/: manifests from the CRD and the API server's own schema, and payloads from our types. */
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createGenerator } from 'ts-json-schema-generator';
import { parse } from 'yaml';
import type { Kube } from '../../kube/client.js';
import { API_VERSION, PREFIX } from '../../model/api/names.js';
import { OPTION_NAMES } from '../../model/api/options.js';
import { CRD_FILE } from './crd.js';

export const MANIFEST_SCHEMA_FILE = new URL('../../schema/jobset.json', import.meta.url);
export const PAYLOADS_SCHEMA_FILE = new URL('../../schema/payloads.json', import.meta.url);

const $schema = 'http://json-schema.org/draft-07/schema#';
const BOUNDS = ['type', 'required', 'enum', 'pattern', 'minimum', 'maximum', 'maxLength', 'minItems', 'maxItems'];

const asFile = (schema: object) => `${JSON.stringify(schema, undefined, 1)}\n`;
const pick = (from: object, keys: string[]) =>
  Object.fromEntries(Object.entries(from).filter(([k]) => keys.includes(k)));
const mapValues = (from: object, to) => Object.fromEntries(Object.entries(from).map(([k, v]) => [k, to(v)]));

export async function manifestSchema(kube: Kube) {
  const { schemas } = (await kube.request<any>('GET', '/openapi/v3/apis/batch/v1')).components;
  const definitions = {};

  function kubernetes(name: string) {
    const short = name.split('.').at(-1)!;
    if (!(short in definitions)) {
      definitions[short] = {};
      // Go writes a time that is not set as null.
      definitions[short] = short === 'Time' ? { type: ['string', 'null'] } : convert(schemas[name], false);
    }
    return { $ref: `#/definitions/${short}` };
  }

  /** Our own objects are closed. Those of Kubernetes stay open, since a cluster may be newer than this file. */
  function convert(schema, ours: boolean) {
    const reference = schema.$ref ?? schema.allOf?.[0].$ref;
    if (reference) return kubernetes(reference.split('/').at(-1));
    if (schema.oneOf) return { type: schema.oneOf.map(({ type }) => type) };
    const { properties, items, additionalProperties } = schema;
    return {
      ...pick(schema, ours ? [...BOUNDS, 'description', 'default'] : BOUNDS),
      ...(properties && { properties: mapValues(properties, (each) => convert(each, ours)) }),
      ...(properties && ours && { additionalProperties: false }),
      ...(additionalProperties && { additionalProperties: convert(additionalProperties, ours) }),
      ...(items && { items: convert(items, ours) }),
    };
  }

  // The API server calls it required, and fills it in.
  schemas['io.k8s.api.batch.v1.PodFailurePolicyOnPodConditionsPattern'].required = ['type'];
  const root = parse(readFileSync(CRD_FILE, 'utf8')).spec.versions[0].schema.openAPIV3Schema;
  const spec = convert(root.properties.spec, true);
  delete spec.properties.scheduling;
  const { replicatedJobs, volumeClaimPolicies } = spec.properties;
  replicatedJobs.items.properties.template = kubernetes('io.k8s.api.batch.v1.JobTemplateSpec');
  const metadata = kubernetes('io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta');
  const claim = { metadata, spec: kubernetes('io.k8s.api.core.v1.PersistentVolumeClaimSpec') };
  volumeClaimPolicies.items.properties.templates.items = { type: 'object', required: ['metadata'], properties: claim };
  const options = { properties: Object.fromEntries(OPTION_NAMES.map((name) => [PREFIX + name, { type: 'string' }])) };
  return asFile({
    $schema,
    title: 'JobSet',
    type: 'object',
    required: ['apiVersion', 'kind', 'metadata', 'spec'],
    additionalProperties: false,
    properties: {
      apiVersion: { const: API_VERSION },
      kind: { const: 'JobSet' },
      metadata: { allOf: [metadata, { type: 'object', properties: { annotations: { type: 'object', ...options } } }] },
      spec,
      status: { type: 'object' },
    },
    definitions,
  });
}

const PAYLOADS = [
  'JobSetReport',
  'Refusal',
  'Verdict',
  'KeptLogs',
  'EndInput',
  'RecoveryHookInput',
  'RecoveryHookAnswer',
];

export function payloadsSchema() {
  const generator = createGenerator({
    path: fileURLToPath(new URL('../../workflows/messages.ts', import.meta.url)),
    tsconfig: fileURLToPath(new URL('../../tsconfig.json', import.meta.url)),
    skipTypeCheck: true,
    // A later release may add fields.
    additionalProperties: true,
  });
  const StartInput = { type: 'object', required: ['manifest'], properties: { manifest: { $ref: 'jobset.json' } } };
  const generated = PAYLOADS.map((name) => generator.createSchema(name).definitions);
  return asFile({
    $schema,
    title: 'Payloads of temporal-jobset',
    definitions: Object.assign({ StartInput }, ...generated),
  });
}
