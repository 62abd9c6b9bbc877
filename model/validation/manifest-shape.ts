/** The fields of a JobSet, and what each may hold when looked at alone. */
import { MAX_INT32, MAX_ROLES, MAX_RULES } from '../api/limits.js';
import { API_VERSION } from '../api/names.js';
import { FAILURE_ACTIONS } from '../api/types.js';
import { OWN_REASONS } from '../detectors/symptom.js';
import { dns1035Label, dnsLabel, managerName, orEmpty, ruleName } from './formats.js';
import { anything, count, flag, list, object, oneOf, text, unsupported } from './shape.js';
import { claimTemplate, jobTemplate, metadata } from './template-shapes.js';

const roleNames = list(text(), '', { max: MAX_ROLES });

const dependency = object({ name: text(), status: oneOf(['Ready', 'Complete']) }, { required: ['name', 'status'] });

const role = object(
  {
    name: text(dnsLabel),
    groupName: text(dns1035Label),
    replicas: count(),
    dependsOn: list(dependency, {}, { max: 5 }),
    template: jobTemplate,
  },
  { required: ['name', 'template'] },
);

const jobFailureReason = oneOf([
  'BackoffLimitExceeded',
  'DeadlineExceeded',
  'FailedIndexes',
  'MaxFailedIndexesExceeded',
  'PodFailurePolicy',
  ...OWN_REASONS,
]);

const rule = object(
  {
    name: text(orEmpty(ruleName)),
    action: oneOf(FAILURE_ACTIONS),
    onJobFailureReasons: list(jobFailureReason, ''),
    onJobFailureMessagePatterns: list(text(), ''),
    targetReplicatedJobs: roleNames,
  },
  { required: ['action'] },
);

const failurePolicy = object({
  maxRestarts: count(),
  restartStrategy: oneOf(['Recreate', 'BlockingRecreate', 'BlockingRestart', 'InPlaceRestart']),
  rules: list(rule, {}, { max: MAX_RULES }),
});

const claimPolicy = object({
  templates: list(claimTemplate, {}, { max: 50 }),
  retentionPolicy: object({ whenDeleted: oneOf(['Delete', 'Retain']) }),
});

const spec = object({
  replicatedJobs: list(role, {}, { max: MAX_ROLES }),
  network: object({ enableDNSHostnames: flag, subdomain: text(orEmpty(dns1035Label)), publishNotReadyAddresses: flag }),
  successPolicy: object({ operator: oneOf(['All', 'Any']), targetReplicatedJobs: roleNames }),
  failurePolicy,
  startupPolicy: object({ startupPolicyOrder: oneOf(['AnyOrder', 'InOrder']) }),
  coordinator: object({ replicatedJob: text(), jobIndex: count(), podIndex: count() }, { required: ['replicatedJob'] }),
  suspend: flag,
  activeDeadlineSeconds: count(MAX_INT32, 1),
  scheduling: unsupported('is not supported; for gang scheduling, put the JobSet in a queue of Kueue'),
  managedBy: text(managerName),
  ttlSecondsAfterFinished: count(),
  volumeClaimPolicies: list(claimPolicy, {}, { max: 50 }),
});

export const manifestShape = object(
  { apiVersion: oneOf([API_VERSION]), kind: oneOf(['JobSet']), metadata: metadata(), spec, status: anything },
  { required: ['apiVersion', 'kind', 'metadata', 'spec'] },
);
