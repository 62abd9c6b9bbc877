/** Checks values against the package's JSON Schemas. */
import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';

const ajv = new Ajv({ allowUnionTypes: true });
for (const name of ['jobset.json', 'payloads.json']) {
  ajv.addSchema(JSON.parse(readFileSync(new URL(`../../schema/${name}`, import.meta.url), 'utf8')), name);
}

/** `type` is one of payloads.json, or `JobSet` for a manifest. */
export function schemaErrors(type: string, value: unknown) {
  return ajv.validate(type === 'JobSet' ? 'jobset.json' : `payloads.json#/definitions/${type}`, value)
    ? ''
    : ajv.errorsText();
}
