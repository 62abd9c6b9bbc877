import { expect, test } from '@jest/globals';
import { withDefaults } from '../../model/api/defaults.js';
import { fixedDigest, holdsRefusedEdit, judgeEdit } from '../../model/api/edits.js';
import { digest, same } from '../../model/digest.js';
import { claimsAgree } from '../../model/render/claims.js';
import { schedulingDigest } from '../../model/render/scheduling.js';
import { admitTo, claim, editable, forbiddenEdits, jobOf, podOf } from '../support/spec-cases.js';

function specAfter(change: (spec) => unknown = () => undefined, fields = {}) {
  const { spec } = editable(fields);
  change(spec);
  return withDefaults(spec, 'js');
}

const onPool = (pool, suspend) => specAfter((spec) => admitTo(pool, spec), { suspend });

test.each(forbiddenEdits.map(([what, change, path]) => [what, change, path]))(
  'a change of %s is named and not taken',
  (_, change, path) => {
    const { spec, problems } = judgeEdit(specAfter(), specAfter(change));
    expect(problems[0]?.path).toBe(path);
    expect(spec).toEqual(specAfter());
  },
);

test('the allowed part of an edit is taken beside a forbidden one', () => {
  const allowed = (spec) => Object.assign(jobOf(spec), { parallelism: 5, completions: 5 });
  const fields = { suspend: true, ttlSecondsAfterFinished: 5 };
  const wanted = specAfter(allowed, fields);
  podOf(wanted).containers[0].image = 'other';
  expect(judgeEdit(specAfter(), wanted)).toEqual({
    spec: specAfter(allowed, fields),
    problems: [
      { path: expect.stringMatching(/image$/), message: expect.stringContaining('from "busybox" to "other"') },
    ],
  });
});

test('the TTL can be removed', () => {
  const held = specAfter(undefined, { ttlSecondsAfterFinished: 5 });
  expect(judgeEdit(held, specAfter())).toStrictEqual({ spec: specAfter(), problems: [] });
});

test.each([
  ['while suspended', true, true, false],
  ['in the edit that resumes', true, false, false],
  ['in the edit that suspends', false, true, false],
  ['across a missed suspension', false, false, true],
])('the five fields are replaced or removed %s', (_, was, is, missed) => {
  for (const wanted of [onPool('c', is), specAfter((spec) => delete podOf(spec).nodeSelector, { suspend: is })]) {
    expect(judgeEdit(onPool('b', was), wanted, missed)).toStrictEqual({ spec: wanted, problems: [] });
  }
});

test('each of the five fields is refused while running', () => {
  const fields = judgeEdit(onPool('b', false), onPool('c', false)).problems.map(({ path }) =>
    path.split('template.').at(-1),
  );
  expect(fields.sort()).toEqual([
    'metadata.annotations.pool',
    'metadata.labels.pool',
    'spec.nodeSelector.pool',
    'spec.schedulingGates[0].name',
    'spec.tolerations[0].key',
  ]);
});

test("a Go client's respelling of a template is no change", () => {
  const written = specAfter((spec) => {
    podOf(spec).tolerations = [{ key: 'gpu', operator: 'Exists', value: '' }];
    podOf(spec).hostNetwork = false;
    const resources = { limits: { cpu: 0.5, memory: '1024Mi' }, requests: {} };
    Object.assign(podOf(spec).containers[0], {
      resources,
      args: [],
      env: [{ name: 'A', value: '' }],
      ports: [{ containerPort: 1 }],
    });
  });
  const rewritten = specAfter((spec) => {
    podOf(spec).tolerations = [{ key: 'gpu', operator: 'Exists' }];
    const resources = { limits: { cpu: '500m', memory: '1Gi' } };
    Object.assign(podOf(spec).containers[0], {
      resources,
      env: [{ name: 'A' }],
      ports: [{ containerPort: 1, protocol: 'TCP' }],
    });
  });
  expect(judgeEdit(written, rewritten, true)).toEqual({ spec: written, problems: [] });
  expect(schedulingDigest(rewritten.replicatedJobs[1])).toBe(schedulingDigest(written.replicatedJobs[1]));
});

test.each([
  [{ automountServiceAccountToken: false }, {}],
  [{ securityContext: { runAsUser: 0 } }, { securityContext: {} }],
  [{ volumes: [{ name: 'v', emptyDir: {} }] }, { volumes: [{ name: 'v' }] }],
  [{ hostname: '1k' }, { hostname: '1000' }],
  [{ overhead: { memory: '1G' } }, { overhead: { memory: '1Gi' } }],
])('%j and %j differ', (...pods) => {
  const [held, wanted] = pods.map((pod) => specAfter((spec) => Object.assign(podOf(spec), pod)));
  expect(judgeEdit(held, wanted).problems).toHaveLength(1);
});

test("defaults leave their input alone, and come out the same after a webhook's", () => {
  const { spec } = editable({
    failurePolicy: { restartStrategy: 'BlockingRestart', rules: [{ action: 'FailJobSet' }] },
  });
  const before = JSON.stringify(spec);
  const hooked = JSON.parse(before);
  hooked.failurePolicy = {
    restartStrategy: 'BlockingRecreate',
    rules: [{ name: 'failurePolicyRule0', action: 'FailJobSet' }],
  };
  hooked.replicatedJobs[1].template.metadata = jobOf(hooked).template.metadata = { creationTimestamp: null };
  hooked.volumeClaimPolicies[0].templates[0].status = podOf(hooked).containers[0].resources = {};
  expect(withDefaults(spec, 'js')).toStrictEqual(withDefaults(hooked, 'js'));
  expect(JSON.stringify(spec)).toBe(before);
});

test('a digest is the start of the SHA-256 of JSON with sorted keys', () => {
  // printf '{"a":1,"b":[2]}' | sha256sum
  expect(digest({ b: [2], c: undefined, a: 1 })).toBe('0855bfc20eb6cfaa');
  expect([same({ a: 1, b: 2 }, { b: 2, a: 1 }), same([1, 2], [2, 1])]).toEqual([true, false]);
});

test('a retained claim agrees with its template, whatever the server filled in', () => {
  const { spec: wanted } = claim('data');
  const filled = { volumeName: 'pv-1', storageClassName: 'standard', volumeMode: 'Filesystem' };
  const existing = { ...wanted, ...filled, resources: { requests: { storage: '1073741824' } } };
  expect(claimsAgree(wanted, existing)).toBe(true);
  const others = [
    { storageClassName: 'fast' },
    { volumeMode: 'Block' },
    { accessModes: ['ReadWriteMany'] },
    { resources: { requests: { storage: '1G' } } },
    { dataSource: { kind: 'VolumeSnapshot', name: 's' } },
  ];
  expect(others.filter((other) => claimsAgree({ ...wanted, ...other }, existing))).toEqual([]);
});

test('the digest of what is fixed is the stored one, whatever else changes and however it is spelled', () => {
  const stored = 'f35adfa3cc732cb3';
  const respelled = (spec) => Object.assign(podOf(spec, 0), { hostNetwork: false, volumes: [] });
  const deleting = (spec) => (spec.volumeClaimPolicies[0].retentionPolicy = { whenDeleted: 'Delete' });
  for (const spec of [specAfter(), specAfter(respelled), specAfter(deleting), onPool('a', true)]) {
    expect([stored, fixedDigest(specAfter())].filter((accepted) => holdsRefusedEdit(spec, accepted))).toEqual([]);
  }
  expect(fixedDigest(specAfter((spec) => (spec.failurePolicy.restartStrategy = 'Recreate')))).toBe(stored);
  const edited = specAfter((spec) => (podOf(spec, 0).containers[0].image = 'other'));
  expect(holdsRefusedEdit(edited, stored)).toBe(true);
});

test('requests and limits change around a suspension, and the deadline at any time', () => {
  const resize = (spec) => (podOf(spec).containers[0].resources = { limits: { 'nvidia.com/gpu': 2 } });
  const wanted = specAfter(resize, { suspend: true });
  expect(judgeEdit(specAfter(), wanted)).toEqual({ spec: wanted, problems: [] });
  expect(judgeEdit(wanted, specAfter())).toEqual({ spec: specAfter(), problems: [] });
  const limited = specAfter(undefined, { activeDeadlineSeconds: 5 });
  expect(judgeEdit(specAfter(), limited)).toEqual({ spec: limited, problems: [] });
  expect([wanted, limited].map(fixedDigest)).toEqual([specAfter(), specAfter()].map(fixedDigest));
});

test('a policy keeps its own retention when the policies change places', () => {
  const policies = Object.entries({ saved: 'Retain', scratch: 'Delete' }).map(([name, whenDeleted]) => ({
    templates: [claim(name)],
    retentionPolicy: { whenDeleted },
  }));
  const [held, wanted] = [policies, policies.toReversed()].map((volumeClaimPolicies) =>
    specAfter(undefined, { volumeClaimPolicies }),
  );
  const { spec, problems } = judgeEdit(held!, wanted!);
  expect([spec, problems.length > 0]).toEqual([held, true]);
});
