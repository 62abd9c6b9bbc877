import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { withDefaults } from '../../model/api/defaults.js';
import { jobRenderer, renderClaims, renderService } from '../../model/render/render.js';
import { resourcesDigest } from '../../model/render/resources.js';
import { schedulingDigest } from '../../model/render/scheduling.js';
import { validate } from '../../model/validation/validate.js';
import { jobSet, prefixed } from '../support/manifests.js';
import { claim, mounting, one } from '../support/spec-cases.js';

const KEY = 'jobset.sigs.k8s.io/';
const TOPOLOGY = `alpha.${KEY}exclusive-topology`;
const BY_SELECTOR = `alpha.${KEY}node-selector`;
const OWNER = {
  apiVersion: 'jobset.x-k8s.io/v1alpha2',
  kind: 'JobSet',
  name: 'js',
  uid: 'u',
  controller: true,
  blockOwnerDeletion: true,
};
const sha1 = (text) => createHash('sha1').update(text).digest('hex');

function render({ metadata, spec: given }: any, { uid, ...job }: any = {}): any {
  const owner = { namespace: 'ns', name: metadata.name, annotations: metadata.annotations, uid };
  const spec = withDefaults(given, owner.name);
  const renderJob = jobRenderer(owner, spec);
  const jobs = spec.replicatedJobs.flatMap(({ name: role, replicas }) =>
    Array.from({ length: replicas }, (_, index) =>
      renderJob({ role, index, attempt: 0, jobAttempt: 0, round: 0, priority: 0, ...job }),
    ),
  );
  return {
    spec,
    jobs,
    pod: jobs[0]?.spec.template,
    service: renderService(owner, spec),
    claims: renderClaims(owner, spec),
  };
}

test('a Job is its template, with its identity on it and on its pods', () => {
  const w = {
    replicas: 2,
    pods: 3,
    groupName: 'g',
    future: [0],
    metadata: { labels: { on: 'job' } },
    pod: { labels: { on: 'pod' } },
  };
  const manifest = jobSet({ v: {}, w }, { suspend: true, coordinator: { replicatedJob: 'w', podIndex: 2 } });
  const { spec, jobs } = render(manifest, {
    uid: 'u',
    attempt: 4,
    jobAttempt: 5,
    round: 6,
    priority: 7,
    executionAttempt: 8,
  });
  const identity = prefixed(KEY, {
    'jobset-name': 'js',
    'jobset-uid': 'u',
    'replicatedjob-name': 'w',
    'replicatedjob-replicas': 2,
    'job-index': 1,
    'global-replicas': 3,
    'job-global-index': 2,
    'group-name': 'g',
    'group-replicas': 2,
    'job-group-index': 1,
    'restart-attempt': 4,
    'job-restart-attempt': 5,
    'job-key': sha1('ns/js-w-1'),
    coordinator: 'js-w-0-2.js',
  });
  const ours = prefixed('temporal-jobset.dev/', {
    template: schedulingDigest(spec.replicatedJobs[1]),
    resources: resourcesDigest(spec.replicatedJobs[1]),
    scheduling: '{"labels":["on"]}',
    round: 6,
  });
  const annotations = { ...identity, [`${KEY}execution-attempt`]: '8' };
  expect(jobs[2]).toEqual({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: {
      name: 'js-w-1',
      namespace: 'ns',
      labels: { on: 'job', ...identity },
      annotations: { ...annotations, ...ours },
      ownerReferences: [OWNER],
      finalizers: ['temporal-jobset.dev/job-tracking'],
    },
    spec: {
      backoffLimit: 0,
      parallelism: 3,
      completions: 3,
      completionMode: 'Indexed',
      suspend: true,
      future: [0],
      template: {
        metadata: { labels: { on: 'pod', ...identity, [`${KEY}priority`]: '7' }, annotations },
        spec: { containers: [{ name: 'main', image: 'busybox' }], restartPolicy: 'Never', subdomain: 'js' },
      },
    },
  });
});

test('without a UID nothing is tied to the JobSet', () => {
  const { jobs, service } = render(one(), { round: 1 });
  expect(JSON.stringify([jobs, service])).not.toMatch(/uid|ownerReferences|finalizers|temporal-jobset/);
});

test('the Service is headless, follows the network options, and is left out without DNS', () => {
  const { service, pod } = render(one({ network: { subdomain: 'net', publishNotReadyAddresses: false } }), {
    uid: 'u',
  });
  expect(service.metadata).toMatchObject({ name: 'net', ownerReferences: [OWNER] });
  expect(service.spec).toEqual({
    clusterIP: 'None',
    selector: { [`${KEY}jobset-name`]: 'js' },
    publishNotReadyAddresses: false,
  });
  expect(pod.spec.subdomain).toBe('net');
  const off = render(one({ network: { enableDNSHostnames: false } }));
  expect([off.service, off.pod.spec.subdomain]).toEqual([undefined, undefined]);
});

test('a claim goes to the Jobs that mount it, and is owned only if it is to be deleted', () => {
  const volumeClaimPolicies = [
    { templates: [claim('tmp')], retentionPolicy: { whenDeleted: 'Delete' } },
    { templates: [claim('kept')] },
  ];
  const roles = { u: mounting('tmp'), v: { pod: { initContainers: mounting('kept').pod.containers } }, w: {} };
  const { jobs, claims } = render(jobSet(roles, { volumeClaimPolicies }), { uid: 'u' });
  const labels = { [`${KEY}jobset-name`]: 'js', [`${KEY}jobset-uid`]: 'u' };
  expect(claims.map(({ metadata }) => metadata)).toEqual([
    { name: 'tmp-js', namespace: 'ns', labels, ownerReferences: [OWNER] },
    { name: 'kept-js', namespace: 'ns', labels },
  ]);
  expect(jobs.map(({ spec }) => spec.template.spec.volumes)).toEqual([
    [{ name: 'tmp', persistentVolumeClaim: { claimName: 'tmp-js' } }],
    [{ name: 'kept', persistentVolumeClaim: { claimName: 'kept-js' } }],
    undefined,
  ]);
});

test("exclusive placement adds affinity to the pod's own, and a role's topology wins", () => {
  const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
  const role = {
    metadata: { annotations: { [TOPOLOGY]: 'rack' } },
    pod: { affinity: { podAffinity: { [REQUIRED]: [{ topologyKey: 'own' }] } } },
  };
  const { pod } = render(one({ annotations: { [TOPOLOGY]: 'zone' } }, role), { priority: -5 });
  const term = (...matchExpressions) => ({
    labelSelector: { matchExpressions },
    namespaceSelector: {},
    topologyKey: 'rack',
  });
  const [key, values] = [`${KEY}job-key`, [sha1('ns/js-w-0')]];
  const equals = { key: `${KEY}priority`, operator: 'In', values: ['n5', 'minus-5'] };
  expect(pod.spec.affinity).toEqual({
    podAffinity: { [REQUIRED]: [{ topologyKey: 'own' }, term({ key, operator: 'In', values })] },
    podAntiAffinity: { [REQUIRED]: [term({ key, operator: 'Exists' }, { key, operator: 'NotIn', values }, equals)] },
  });
  expect(pod.metadata).toMatchObject({ labels: { [equals.key]: 'n5' }, annotations: { [TOPOLOGY]: 'rack' } });
});

test('its node-selector form is inherited, and selects and tolerates instead', () => {
  const role = {
    metadata: { annotations: { [TOPOLOGY]: 'rack' } },
    pod: { nodeSelector: { a: 'b' }, tolerations: [{ key: 'own' }] },
  };
  const { pod } = render(one({ annotations: { [TOPOLOGY]: 'zone', [BY_SELECTOR]: 'true' } }, role));
  expect(pod.spec).toMatchObject({
    nodeSelector: { a: 'b', [`alpha.${KEY}namespaced-job`]: 'ns_js-w-0' },
    tolerations: [{ key: 'own' }, { key: `alpha.${KEY}no-schedule`, operator: 'Exists', effect: 'NoSchedule' }],
  });
  expect([pod.spec.affinity, pod.metadata.labels[`${KEY}priority`]]).toEqual([undefined, undefined]);
});

test('the node-selector annotation is not copied from a level without a topology', () => {
  const { pod } = render(
    one({ annotations: { [BY_SELECTOR]: 'true' } }, { metadata: { annotations: { [TOPOLOGY]: 'rack' } } }),
  );
  expect(Object.keys(pod.metadata.annotations)).not.toContain(BY_SELECTOR);
  expect(pod.spec.affinity).toBeDefined();
});

test('whatever is accepted renders to unique names, indexes without gaps and valid labels', () => {
  const role = fc.record({
    replicas: fc.nat(12),
    groupName: fc.constantFrom('g', 'h', undefined),
    pods: fc.integer({ min: 1, max: 200 }),
  });
  const roles = fc.dictionary(fc.stringMatching(/^[a1](-[01])?(-?a){0,5}$/), role, { minKeys: 1, maxKeys: 5 });
  const property = fc.property(
    roles,
    fc.integer({ min: 1, max: 50 }),
    fc.boolean(),
    fc.integer(),
    (given, length, coordinated, priority) => {
      const coordinator = coordinated ? { replicatedJob: Object.keys(given)[0] } : undefined;
      const manifest = jobSet(given, { name: 'j'.repeat(length), coordinator });
      fc.pre(validate(manifest).length === 0);
      const { jobs } = render(manifest, { priority });
      const label = (job, key) => job.metadata.labels[KEY + key];
      expect(new Set(jobs.map(({ metadata }) => metadata.name)).size).toBe(jobs.length);
      const scopes = [
        ['jobset-name', 'job-global-index', 'global-replicas'],
        ['group-name', 'job-group-index', 'group-replicas'],
        ['replicatedjob-name', 'job-index', 'replicatedjob-replicas'],
      ];
      for (const job of jobs) {
        for (const [scope, index, total] of scopes) {
          const peers = jobs.filter((other) => label(other, scope) === label(job, scope));
          expect([label(job, index), label(job, total)]).toEqual([`${peers.indexOf(job)}`, `${peers.length}`]);
        }
        expect(`${job.metadata.name}-${job.spec.completions - 1}-abcde`).toMatch(/^[a-z][-a-z0-9]{0,62}$/);
        const values = Object.values<string>(job.spec.template.metadata.labels);
        expect(values.filter((value) => !/^[a-z0-9]([-\w.]{0,61}[a-z0-9])?$/.test(value))).toEqual([]);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('the Service lists each port once, under a name that is free', () => {
  const serving = (...ports) => ({ name: 'main', image: 'busybox', ports });
  const initContainers = [
    serving({ containerPort: 1 }),
    { ...serving({ containerPort: 2, name: 'tcp-80' }), restartPolicy: 'Always' },
  ];
  const roles = {
    a: { pod: { containers: [serving({ containerPort: 80, name: 'http' }, { containerPort: 80, protocol: 'UDP' })] } },
    b: { pod: { containers: [serving({ containerPort: 80 }, { containerPort: 81, name: 'http' })], initContainers } },
  };
  expect(render(jobSet(roles)).service.spec.ports).toEqual([
    { name: 'http', port: 80, protocol: 'TCP' },
    { name: 'udp-80', port: 80, protocol: 'UDP' },
    { name: 'tcp-81', port: 81, protocol: 'TCP' },
    { name: 'tcp-2', port: 2, protocol: 'TCP' },
  ]);
});
