import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { readManifests } from '../../client/manifests/read.js';
import { OPTION_NAMES } from '../../model/api/options.js';
import { packageFile } from '../../sandbox/paths.js';
import { schemaErrors } from '../support/schemas.js';
import { accepted, one } from '../support/spec-cases.js';

test("the manifests' schema takes the examples, and all that we accept", async () => {
  const { jobSets } = await readManifests(['examples', 'examples/training'].map(packageFile), []);
  const manifests = [...jobSets.map(({ manifest }) => manifest), ...accepted.map(([, manifest]) => manifest)];
  expect(jobSets.length).toBeGreaterThan(5);
  // We take a field that is left empty for an absent one. An editor may well point it out.
  const filled = JSON.parse(JSON.stringify(manifests), (_, value) => value ?? undefined);
  expect(filled.map((manifest) => schemaErrors('JobSet', manifest)).filter(Boolean)).toEqual([]);
});

test.each([
  [one({ failurePolicy: { maxRestart: 1 } }), 'failurePolicy must NOT have additional properties'],
  [one({ failurePolicy: { restartStrategy: 'Blocking' } }), 'restartStrategy must be equal to one of'],
  [one({}, { pod: { containers: [{ name: 'main', command: 'ls' }] } }), 'command must be array'],
  [one({ annotations: { 'temporal-jobset.dev/avoid-node-after': 2 } }), 'avoid-node-after must be string'],
])('it finds a mistake (%#)', (manifest, error) => expect(schemaErrors('StartInput', { manifest })).toContain(error));

test("the chart's schema knows every option", () => {
  const { properties } = JSON.parse(readFileSync(packageFile('deploy/values.schema.json'), 'utf8'));
  expect(properties.defaults.propertyNames.enum).toEqual(OPTION_NAMES);
});
