import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { withDefaults } from '../../model/api/defaults.js';
import { judgeEdit } from '../../model/api/edits.js';
import { digest } from '../../model/digest.js';
import { jobRenderer, renderClaims } from '../../model/render/render.js';
import { validate } from '../../model/validation/validate.js';
import { a, accepted, editable, one, refused, withContainer } from '../support/spec-cases.js';

test.each(refused.map(([what, manifest, path, message]) => [what, manifest, path, message]))(
  'refuses %s',
  (_, manifest, path, message) => {
    expect(validate(manifest)).toEqual([{ path, message: expect.stringContaining(message) }]);
  },
);

test.each(accepted)('accepts %s', (_, manifest) => {
  expect(validate(manifest)).toEqual([]);
});

test('problems of shape, options and rules come together', () => {
  const manifest = one({ suspend: 'yes', options: { deadline: 'soon' }, coordinator: { replicatedJob: 'x' } });
  expect(validate(manifest).map(({ path }) => path)).toEqual([
    'spec.suspend',
    'metadata.annotations["temporal-jobset.dev/deadline"]',
    'spec.coordinator.replicatedJob',
  ]);
});

test('a misspelled field is not also reported as missing', () => {
  expect(validate(one({ coordinator: { replicatedjob: 'w' } }))).toEqual([
    { path: 'spec.coordinator.replicatedjob', message: 'unknown field; did you mean "replicatedJob"?' },
  ]);
});

test('a count in quotes does not also put the coordinator out of range', () => {
  const problems = validate(one({ coordinator: { replicatedJob: 'w', jobIndex: 1 } }, { replicas: '2', pods: 1 }));
  expect(problems.map(({ path }) => path)).toEqual(['spec.replicatedJobs[0].replicas']);
});

test('the value of the node selector for exclusive placement must fit a label', () => {
  const annotations = {
    'alpha.jobset.sigs.k8s.io/exclusive-topology': 'rack',
    'alpha.jobset.sigs.k8s.io/node-selector': 'true',
  };
  const within = (namespace) => validate({ ...one(), metadata: { name: 'js', namespace, annotations } });
  expect(within(a(56))).toEqual([]);
  expect(within(a(57))).toMatchObject([{ message: expect.stringContaining('has 64 characters') }]);
});

test('what the server adds is accepted, and does not count towards the size', () => {
  const large = a(600_000);
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': large, 'temporal-jobset.dev/state': large };
  const metadata = { name: 'js', uid: 'u', generation: 2, managedFields: [{ large }], annotations };
  expect(validate({ ...one(), metadata, status: { large } })).toEqual([]);
});

test('the size limit is 512 KiB, in bytes', () => {
  const room = 512 * 1024 - JSON.stringify(withContainer({ args: [''] })).length;
  expect(validate(withContainer({ args: [a(room)] }))).toEqual([]);
  expect(validate(withContainer({ args: [`é${a(room - 1)}`] }))).toMatchObject([
    { message: expect.stringContaining('512 KiB') },
  ]);
});

test('a circular object is refused as too deep', () => {
  const manifest: any = one();
  manifest.spec.self = manifest.spec.network = {};
  manifest.spec.self.self = manifest.spec.self;
  expect(validate(manifest)).toMatchObject([{ message: expect.stringContaining('limit of 64 levels') }]);
});

test('the number of problems is bounded', () => {
  const problems = validate(withContainer({ args: Array(5000).fill(1) }));
  expect(problems).toHaveLength(101);
  expect(problems.at(-1)?.message).toBe('further problems are left out');
});

const placesIn = (value, keys: string[] = []) =>
  typeof value === 'object'
    ? [keys, ...Object.keys(value).flatMap((key) => placesIn(value[key], [...keys, key]))]
    : [keys];

test('no damage to a manifest makes the model throw, and what is accepted renders', () => {
  const intact = editable();
  const places: string[][] = placesIn(intact).slice(1);
  const junk = fc.oneof(fc.constantFrom(null, undefined, [], {}, [null], [[]], '', 'w', 0, -1, true), fc.jsonValue());
  const damage = fc.array(fc.tuple(fc.constantFrom(...places), junk), { minLength: 1, maxLength: 2 });
  const property = fc.property(damage, (changes) => {
    const manifest = editable();
    for (const [keys, value] of changes) {
      const parent = keys.slice(0, -1).reduce((part, key) => part?.[key], manifest);
      if (typeof parent === 'object' && parent) parent[keys.at(-1)!] = JSON.parse(JSON.stringify({ value })).value;
    }
    const spec = withDefaults(manifest.spec, 'js');
    expect(digest(withDefaults(spec, 'js'))).toBe(digest(spec));
    judgeEdit(withDefaults(intact.spec, 'js'), spec, true);
    if (validate(manifest).length > 0) return;
    const owner = { namespace: 'ns', name: 'js' };
    renderClaims(owner, spec);
    for (const { name: role } of spec.replicatedJobs) {
      const job = jobRenderer(owner, spec)({ role, index: 0, attempt: 0, jobAttempt: 0, round: 0, priority: 0 });
      expect(job.spec.template.spec?.containers.length).toBeGreaterThan(0);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
