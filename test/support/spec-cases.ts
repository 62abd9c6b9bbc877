/** Manifests and edits at the edge of what is allowed. The model and the CRD are held to the same tables. */
import { IN_PLACE_JOB, jobSet } from './manifests.js';

export const a = (length) => 'a'.repeat(length);
export const mounting = (...names) => ({
  pod: {
    containers: [
      { name: 'main', image: 'busybox', volumeMounts: names.map((name) => ({ name, mountPath: `/${name}` })) },
    ],
  },
});
export const claim = (name, metadata = {}) => ({
  metadata: { name, ...metadata },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});
export const one = (spec = {}, role = {}) => jobSet({ w: role }, spec);
export const withContainer = (fields) =>
  one({}, { pod: { containers: [{ name: 'main', image: 'busybox', ...fields }] } });

const generated = (generateName, manifest) => ({ ...manifest, metadata: { generateName } });
const rules = (...list) => ({ failurePolicy: { rules: list.map((rule) => ({ action: 'FailJobSet', ...rule })) } });
const claims = (...templates) => ({ volumeClaimPolicies: [{ templates }] });
const inPlace = (fields) =>
  one({ failurePolicy: { restartStrategy: 'InPlaceRestart' } }, { ...IN_PLACE_JOB, ...fields });
const coordinator = (fields) => ({ coordinator: { replicatedJob: 'w', ...fields } });
const roles = (count, role: (index) => object = () => ({})) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`r${index}`, role(index)]));
const twice = (manifest) => ({
  ...manifest,
  spec: { replicatedJobs: [0, 0].map(() => manifest.spec.replicatedJobs[0]) },
});
const chained = (index) => ({ dependsOn: index > 0 ? { [`r${index - 1}`]: 'Ready' } : undefined });

const PLAIN = { completionMode: 'NonIndexed' };
const ROLE = 'spec.replicatedJobs[0]';
const JOB = `${ROLE}.template.spec`;
const POD = `${JOB}.template.spec`;
const RULE = 'spec.failurePolicy.rules[0]';
const CLAIM = 'spec.volumeClaimPolicies[0].templates[0].metadata';

/** What is wrong, the manifest, the path and part of the message of its one problem, and part of the CRD's refusal. */
// prettier-ignore
export const refused: [string, any, string, string, string?][] = [
  ['a Job name of 64 at the highest index', one({ name: a(59) }, { ...PLAIN, replicas: 11 }), `${ROLE}.name`, '-w-10" has 64 characters; the limit is 63', '-w-10" has 64 characters'],
  ['a pod name of 64 at the highest indexes', one({ name: a(51) }, { pods: 11 }), `${ROLE}.name`, '-w-0-10-xxxxx" has 64 characters', '-w-0-10-xxxxx" has 64 characters'],
  ['a generateName that leaves no room', generated(a(55), one({}, PLAIN)), `${ROLE}.name`, 'generateName adds five', 'has 64 characters'],
  ['a name that begins with a digit', one({ name: '1st' }), 'metadata.name', 'DNS-1035', 'DNS-1035'],
  ['a name with a dot', one({ name: 'v1.2' }), 'metadata.name', 'DNS-1035', 'DNS-1035'],
  ['no name', generated(undefined, one()), 'metadata.name', 'is required', 'name or generateName is required'],
  ['a role name in capitals', jobSet({ Workers: {} }), `${ROLE}.name`, 'lower-case', `${ROLE}.name`],
  ['gang scheduling', one({ scheduling: {} }), 'spec.scheduling', 'Kueue', 'Kueue'],
  ['a deadline of 0', one({ activeDeadlineSeconds: 0 }), 'spec.activeDeadlineSeconds', 'at least 1', 'activeDeadlineSeconds'],
  ['a bad groupName', one({}, { groupName: '1st' }), `${ROLE}.groupName`, 'DNS-1035', 'groupName'],
  ['a long subdomain', one({ network: { subdomain: a(64) } }), 'spec.network.subdomain', 'has 64 characters', 'subdomain'],
  ['a coordinator label of 64', one({ ...coordinator({}), network: { subdomain: a(55) } }, { pods: 1 }), 'spec.coordinator', 'has 64 characters', 'over the limit of 63'],
  ['a PVC name of 64', one(claims(claim(a(61))), mounting(a(61))), `${CLAIM}.name`, 'the PVC name', 'a PVC name'],
  ['a dependency on no role', jobSet({ loader: {}, w: { dependsOn: { loder: 'Ready' } } }), 'spec.replicatedJobs[1].dependsOn[0].name', 'no role is called "loder"; did you mean "loader"?', 'does not exist'],
  ['a dependency of the first role', jobSet({ w: { dependsOn: { x: 'Ready' } }, x: {} }), `${ROLE}.dependsOn[0].name`, 'the first role', 'only on earlier'],
  ['a dependency on a later role', jobSet({ v: {}, w: { dependsOn: { x: 'Ready' } }, x: {} }), 'spec.replicatedJobs[1].dependsOn[0].name', 'listed later', 'only on earlier'],
  ['a role that depends on itself', jobSet({ v: {}, w: { dependsOn: { w: 'Ready' } } }), 'spec.replicatedJobs[1].dependsOn[0].name', 'itself', 'only on earlier'],
  ['a dependency on an unknown status', jobSet({ v: {}, w: { dependsOn: { v: 'Completed' } } }), 'spec.replicatedJobs[1].dependsOn[0].status', 'did you mean "Complete"?', 'Unsupported value'],
  ['six dependencies', jobSet({ ...roles(6), w: { dependsOn: Object.keys(roles(6)).map((name) => ({ name, status: 'Ready' })) } }), 'spec.replicatedJobs[6].dependsOn', 'the limit is 5', 'at most 5'],
  ['dependsOn with InOrder', jobSet(roles(2, chained), { startupPolicy: { startupPolicyOrder: 'InOrder' } }), 'spec.replicatedJobs[1].dependsOn', 'InOrder', 'InOrder'],
  ['a success target that is no role', one({ successPolicy: { targetReplicatedJobs: ['x'] } }), 'spec.successPolicy.targetReplicatedJobs[0]', 'no role', 'does not exist'],
  ['a rule target that is no role', one(rules({ targetReplicatedJobs: ['w', 'x'] })), `${RULE}.targetReplicatedJobs[1]`, 'no role', 'does not exist'],
  ['a coordinator that is no role', one(coordinator({ replicatedJob: 'x' })), 'spec.coordinator.replicatedJob', 'no role', 'must name a role'],
  ['two roles with one name', twice(one()), 'spec.replicatedJobs[1].name', 'another role', 'Duplicate'],
  ['two rules with one name', one(rules({ name: 'r' }, { name: 'r' })), 'spec.failurePolicy.rules[1].name', 'another rule', 'same name'],
  ["a rule with another's default name", one(rules({}, { name: 'failurePolicyRule0' })), 'spec.failurePolicy.rules[1].name', 'another rule'],
  ['a coordinator Job out of range', one(coordinator({ jobIndex: 2 }), { replicas: 2, pods: 1 }), 'spec.coordinator.jobIndex', 'out of range', 'jobIndex'],
  ['a coordinator pod out of range', one(coordinator({ podIndex: 2 }), { pods: 2 }), 'spec.coordinator.podIndex', 'out of range', 'podIndex'],
  ['a negative coordinator index', one(coordinator({ podIndex: -1 }), { pods: 2 }), 'spec.coordinator.podIndex', 'negative', 'podIndex'],
  ['a coordinator that is not Indexed', one(coordinator({}), { ...PLAIN, pods: 1 }), 'spec.coordinator.replicatedJob', 'Indexed', 'Indexed'],
  ['a coordinator without completions', one(coordinator({})), 'spec.coordinator.replicatedJob', 'completions', 'completions'],
  ['a rule name of 129', one(rules({ name: a(129) })), `${RULE}.name`, 'the limit is 128', '128'],
  ['a rule name with a dash', one(rules({ name: 'no-dash' })), `${RULE}.name`, 'must be letters', 'should match'],
  ['an unknown reason', one(rules({ onJobFailureReasons: ['OOMKilled'] })), `${RULE}.onJobFailureReasons[0]`, 'must be BackoffLimitExceeded', 'Unsupported value'],
  ['an unknown action', one(rules({ action: 'FailJobset' })), `${RULE}.action`, 'did you mean "FailJobSet"?', 'Unsupported value'],
  ['RestartJob with 1,025 replicas', one(rules({ action: 'RestartJob' }), { replicas: 1025 }), `${RULE}.action`, 'at most 1024', 'at most 1024'],
  ['its uncounted form with 1,025', one(rules({ action: 'RestartJobAndIgnoreMaxRestarts' }), { replicas: 1025 }), `${RULE}.action`, 'at most 1024', 'at most 1024'],
  ['a look-ahead, which RE2 lacks', one(rules({ onJobFailureMessagePatterns: ['a(?=b)'] })), `${RULE}.onJobFailureMessagePatterns[0]`, 'does not compile'],
  ['a pattern of 4,097', one(rules({ onJobFailureMessagePatterns: [a(4097)] })), `${RULE}.onJobFailureMessagePatterns[0]`, 'the limit is 4096'],
  ['patterns that grow huge', one(rules({ onJobFailureMessagePatterns: Array(200).fill('a{1000}') })), `${RULE}.onJobFailureMessagePatterns[99]`, '100000 instructions'],
  ['InPlaceRestart with a backoffLimit', inPlace({ backoffLimit: 3 }), `${JOB}.backoffLimit`, 'must be 2147483647 under InPlaceRestart', 'InPlaceRestart needs'],
  ['InPlaceRestart with early replacement', inPlace({ podReplacementPolicy: undefined }), `${JOB}.podReplacementPolicy`, 'must be Failed', 'InPlaceRestart needs'],
  ['InPlaceRestart with a work queue', inPlace({ completions: 2 }), `${JOB}.completions`, 'equal to parallelism', 'InPlaceRestart needs'],
  ['2^31 pods', one({}, { ...PLAIN, replicas: 2, parallelism: 2 ** 30 }), `${ROLE}.replicas`, 'the limit is 2147483647', '2147483647'],
  ['20,001 Jobs', jobSet({ v: {}, w: { replicas: 20_000 } }), 'spec.replicatedJobs', 'makes 20001 Jobs', 'limit of 20000'],
  ['1,001 roles', jobSet(roles(1001)), 'spec.replicatedJobs', 'the limit is 1000', 'at most 1000'],
  ['negative replicas', one({}, { replicas: -1 }), `${ROLE}.replicas`, 'negative', 'replicas'],
  ['replicas in quotes', one({}, { replicas: '2' }), `${ROLE}.replicas`, 'remove the quotes', 'integer'],
  ['a negative TTL', one({ ttlSecondsAfterFinished: -1 }), 'spec.ttlSecondsAfterFinished', 'negative', 'ttlSecondsAfterFinished'],
  ['a managedBy with no domain', one({ managedBy: 'me' }), 'spec.managedBy', 'domain-prefixed', 'managedBy'],
  ['a managedBy of 64', one({ managedBy: `a.b/${a(60)}` }), 'spec.managedBy', 'the limit is 63', 'managedBy'],
  ['a claim with a namespace', one(claims(claim('data', { namespace: 'x' })), mounting('data')), `${CLAIM}.namespace`, 'must not be set', 'must not be set'],
  ['two claims with one name', one({ volumeClaimPolicies: [0, 1].map(() => ({ templates: [claim('data')] })) }, mounting('data')), 'spec.volumeClaimPolicies[1].templates[0].metadata.name', 'another claim'],
  ['a claim that nothing mounts', one(claims(claim('data')), mounting('date')), `${CLAIM}.name`, 'no container mounts "data"; did you mean "date"?'],
  ['a claim named like a volume', one(claims(claim('data')), { pod: { ...mounting('data').pod, volumes: [{ name: 'data' }] } }), `${CLAIM}.name`, 'has a volume'],
  ['an unknown field', one({ failurPolicy: {} }), 'spec.failurPolicy', 'unknown field; did you mean "failurePolicy"?', 'unknown field "spec.failurPolicy"'],
  ['an unknown annotation of ours', one({ options: { dedline: '1h' } }), 'metadata.annotations["temporal-jobset.dev/dedline"]', 'did you mean "deadline"?'],
  ['an option on a pod', one({}, { pod: { annotations: { 'temporal-jobset.dev/deadline': '1h' } } }), `${JOB}.template.metadata.annotations["temporal-jobset.dev/deadline"]`, 'no effect here'],
  ['an empty topology key', one({ annotations: { 'alpha.jobset.sigs.k8s.io/exclusive-topology': '' } }), 'metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]', 'the node label'],
  ['no containers', one({}, { pod: { containers: [] } }), `${POD}.containers`, 'must not be empty', 'containers'],
  ['restartPolicy Always', one({}, { pod: { restartPolicy: 'Always' } }), `${POD}.restartPolicy`, 'OnFailure or Never', 'Unsupported value'],
  ['a podFailurePolicy under OnFailure', one({}, { podFailurePolicy: { rules: [] }, pod: { restartPolicy: undefined } }), `${POD}.restartPolicy`, 'must be Never'],
  ['parallelism alone in an Indexed Job', one({}, { parallelism: 2 }), `${JOB}.completions`, 'is required', 'is required beside'],
  ['a typo in a Job template', one({}, { backofLimit: 2 }), `${JOB}.backofLimit`, 'did you mean "backoffLimit"?'],
  ['a label that is a boolean', one({}, { pod: { labels: { gpu: true } } }), `${JOB}.template.metadata.labels.gpu`, 'put it in quotes', 'must be of type string'],
  ['an env value that is a number', withContainer({ env: [{ name: 'N', value: 1 }] }), `${POD}.containers[0].env[0].value`, 'put it in quotes'],
  ['a quantity in GB', withContainer({ resources: { limits: { memory: '4GB' } } }), `${POD}.containers[0].resources.limits.memory`, 'must be a quantity'],
];

// prettier-ignore
export const accepted: [string, any][] = [
  ['a Job name of 63', one({ name: a(59) }, { ...PLAIN, replicas: 10 })],
  ['a pod name of 63', one({ name: a(51) }, { pods: 10 })],
  ['a generateName that just fits', generated(a(54), one({}, PLAIN))],
  ['a coordinator label of 63', one({ ...coordinator({}), network: { subdomain: a(54) } }, { pods: 1 })],
  ['a PVC name of 63', one(claims(claim(a(60))), mounting(a(60)))],
  ['a claim that only an init container mounts', one(claims(claim('data')), { pod: { initContainers: [{ ...mounting('data').pod.containers[0], name: 'init' }] } })],
  ['no roles', jobSet({})],
  ['no replicas', one({}, { replicas: 0 })],
  ['20,000 Jobs', one({}, { replicas: 20_000 })],
  ['100 roles and 100 rules', jobSet(roles(100, chained), rules(...Object.keys(roles(100)).map((name) => ({ name, targetReplicatedJobs: Object.keys(roles(100)) }))))],
  ['1,000 roles', jobSet(roles(1000, chained))],
  ['RestartJob with 1,024 replicas', one(rules({ action: 'RestartJob' }), { replicas: 1024 })],
  ['a rule name of 128', one(rules({ name: `A,b:${a(123)}_` }))],
  ["patterns that only RE2 reads", one(rules({ onJobFailureMessagePatterns: ['(?i)oom', '[[:alpha:]]\\pL'] }))],
  ['BlockingRestart', one({ failurePolicy: { restartStrategy: 'BlockingRestart' } })],
  ['template fields from the future', one({}, { warpDrive: { on: true }, pod: { quantumZone: 'q' } })],
  ['nulls', one({ network: null, suspend: null }, { metadata: { creationTimestamp: null }, pod: { tolerations: null } })],
];

export const editable = (spec = {}): any =>
  jobSet(
    {
      v: { ...PLAIN, pods: 2, ...mounting('data') },
      w: { pods: 2, dependsOn: { v: 'Ready' }, pod: { nodeSelector: { pool: 'a' } } },
    },
    { ...coordinator({}), ...claims(claim('data')), ...rules({}), managedBy: 'example.com/nobody', ...spec },
  );

export const jobOf = (spec, role = 1) => spec.replicatedJobs[role].template.spec;
export const podOf = (spec, role = 1) => jobOf(spec, role).template.spec;

const W = 'spec.replicatedJobs[1]';

/** Edits of a running `editable()`: what, how, the path of the first problem, and part of the CRD's refusal. */
// prettier-ignore
export const forbiddenEdits: [string, (spec) => unknown, string, string?][] = [
  ['replicas', (spec) => (spec.replicatedJobs[1].replicas = 2), `${W}.replicas`, `${W}.replicas`],
  ['groupName', (spec) => (spec.replicatedJobs[1].groupName = 'g'), `${W}.groupName`, `${W}.groupName`],
  ['a dependency', (spec) => delete spec.replicatedJobs[1].dependsOn, `${W}.dependsOn`, `${W}.dependsOn`],
  ['the list of roles', (spec) => spec.replicatedJobs.pop(), 'spec.replicatedJobs', 'roles cannot be added'],
  ['an image', (spec) => (podOf(spec).containers[0].image = 'other'), `${W}.template.spec.template.spec.containers[0].image`],
  ['a nodeSelector', (spec) => (podOf(spec).nodeSelector.pool = 'b'), `${W}.template.spec.template.spec.nodeSelector.pool`, 'only while the JobSet is suspended'],
  ['a limit', (spec) => (podOf(spec).containers[0].resources = { limits: { cpu: 2 } }), `${W}.template.spec.template.spec.containers[0].resources.limits.cpu`, 'only while the JobSet is suspended'],
  ['a pod label', (spec) => (jobOf(spec).template.metadata = { labels: { x: '' } }), `${W}.template.spec.template.metadata.labels.x`, 'only while the JobSet is suspended'],
  ['parallelism alone', (spec) => (jobOf(spec).parallelism = 1), `${W}.template.spec.parallelism`, 'only together'],
  ['pod counts to zero', (spec) => Object.assign(jobOf(spec), { parallelism: 0, completions: 0 }), `${W}.template.spec.parallelism`, 'only together'],
  ['pod counts of a NonIndexed role', (spec) => Object.assign(jobOf(spec, 0), { parallelism: 3, completions: 3 }), `${JOB}.parallelism`, 'only together'],
  ['the coordinator', (spec) => (spec.coordinator.podIndex = 1), 'spec.coordinator.podIndex', 'spec.coordinator'],
  ['managedBy', (spec) => delete spec.managedBy, 'spec.managedBy', 'spec.managedBy'],
  ['the subdomain', (spec) => (spec.network = { subdomain: 'other' }), 'spec.network.subdomain', 'spec.network.subdomain'],
  ['the success policy', (spec) => (spec.successPolicy = { operator: 'Any' }), 'spec.successPolicy.operator', 'spec.successPolicy.operator'],
  ['the startup policy', (spec) => (spec.startupPolicy = { startupPolicyOrder: 'InOrder' }), 'spec.startupPolicy.startupPolicyOrder', 'spec.startupPolicy'],
  ['maxRestarts', (spec) => (spec.failurePolicy.maxRestarts = 1), 'spec.failurePolicy.maxRestarts', 'maxRestarts'],
  ['a rule', (spec) => (spec.failurePolicy.rules[0].targetReplicatedJobs = ['w']), `${RULE}.targetReplicatedJobs`, 'spec.failurePolicy.rules'],
  ['the failure policy', (spec) => delete spec.failurePolicy, 'spec.failurePolicy', 'spec.failurePolicy'],
  ['a claim', (spec) => (spec.volumeClaimPolicies[0].templates[0].spec.accessModes = ['ReadWriteMany']), 'spec.volumeClaimPolicies[0].templates[0].spec.accessModes[0]'],
];

/** What Kueue writes into a role when it admits a JobSet. */
export function admitTo(pool, spec) {
  jobOf(spec).template.metadata = { labels: { pool }, annotations: { pool } };
  const tolerations = [{ key: pool, operator: 'Exists' }];
  Object.assign(podOf(spec), { nodeSelector: { pool }, tolerations, schedulingGates: [{ name: pool }] });
}
