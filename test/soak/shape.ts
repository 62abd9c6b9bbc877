/** A random JobSet. */
import { IN_PLACE_JOB, jobSet, POOL_LABEL } from '../support/manifests.js';
import type { Random } from '../support/random.js';

export interface RoleShape {
  name: string;
  replicas: number;
  pods: number;
  dependsOn?: { name: string; status: 'Ready' | 'Complete' };
  /** The action of the failure rule that targets this role. */
  action?: string;
  removedAtOnce: boolean;
  slowToStop: boolean;
}

export interface Shape {
  roles: RoleShape[];
  inOrder: boolean;
  suspend: boolean;
  /** Absent for a JobSet with no failure policy. */
  maxRestarts?: number;
  blocking: boolean;
  inPlace?: boolean;
  success: { operator: 'All' | 'Any'; targetReplicatedJobs: string[] };
  options: Record<string, string>;
}

const ACTIONS = ['RestartJob', 'RestartJobAndIgnoreMaxRestarts', 'RestartJobSetAndIgnoreMaxRestarts', 'FailJobSet'];

const OPTIONS = [
  { 'restart-backoff': '500ms', 'restart-backoff-max': '2s' },
  { 'force-delete-after': '1ms' },
  { deadline: '1h' },
  { 'suspend-strategy': 'Recreate' },
  { 'progress-timeout': '10s', 'node-failure-timeout': '10s' },
  { 'progress-timeout': '10s', 'progress-pattern': 'step' },
  { 'avoid-node-after': '2', 'restart-window': '1h' },
  { 'hold-on-failure': '1s' },
  // In the soak no worker runs it.
  { 'recovery-hook': 'check', 'recovery-hook-timeout': '1s' },
];

export function randomShape(random: Random): Shape {
  const names = ['a', 'b', 'c'].slice(0, random.between(1, 3));
  const inOrder = random.chance(0.15);
  const hasPolicy = random.chance(0.9);
  const roles = names.map((name, i) => ({
    name,
    replicas: i > 0 && random.chance(0.1) ? 0 : random.between(1, 2),
    pods: random.chance(0.2) ? 2 : 1,
    dependsOn:
      i > 0 && !inOrder && random.chance(0.3)
        ? { name: names[i - 1]!, status: random.pick(['Ready', 'Complete'] as const) }
        : undefined,
    action: hasPolicy && random.chance(0.35) ? random.pick(ACTIONS) : undefined,
    removedAtOnce: random.chance(0.4),
    slowToStop: random.chance(0.3),
  }));
  const target = random.pick(roles.filter(({ replicas }) => replicas > 0)).name;
  return {
    roles,
    inOrder,
    suspend: random.chance(0.2),
    maxRestarts: hasPolicy ? random.between(1, 4) : undefined,
    blocking: random.chance(0.5),
    success: {
      operator: random.chance(0.15) ? 'Any' : 'All',
      targetReplicatedJobs: random.chance(0.2) ? [target] : [],
    },
    options: Object.assign({}, ...OPTIONS.filter(() => random.chance(0.25))),
  };
}

export const restartingInPlace = (shape: Shape): Shape => ({
  ...shape,
  inPlace: true,
  maxRestarts: shape.maxRestarts ?? 1,
  roles: shape.roles.map((role) => ({ ...role, pods: 1 })),
  options: { ...shape.options, 'in-place-timeout': '30s' },
});

/** With no limit on its retries, only this fails a Job. */
const FAIL_JOB = { rules: [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [1] } }] };

export function manifestOf({ roles, inOrder, suspend, maxRestarts, blocking, inPlace, success, options }: Shape) {
  const role = ({ replicas, pods, dependsOn, removedAtOnce, slowToStop }: RoleShape) => ({
    ...(inPlace && { ...IN_PLACE_JOB, podFailurePolicy: FAIL_JOB }),
    replicas,
    pods,
    dependsOn: dependsOn && [dependsOn],
    ttlSecondsAfterFinished: removedAtOnce ? 0 : undefined,
    simulate: { log: 'step', 'log-every': '1s', ...(slowToStop && { 'stop-after': 'forever' }) },
    pod: slowToStop ? { terminationGracePeriodSeconds: 2 } : {},
  });
  const rules = roles.flatMap(({ name, action }) => (action ? [{ action, targetReplicatedJobs: [name] }] : []));
  const restartStrategy = inPlace ? 'InPlaceRestart' : blocking ? 'BlockingRestart' : 'Recreate';
  return jobSet(Object.fromEntries(roles.map((each) => [each.name, role(each)])), {
    suspend,
    options,
    successPolicy: success,
    startupPolicy: inOrder ? { startupPolicyOrder: 'InOrder' } : undefined,
    failurePolicy: maxRestarts === undefined ? undefined : { maxRestarts, restartStrategy, rules },
  });
}

/** Replaces the five fields that may change, as Kueue does when it admits or evicts. */
export function place({ spec }, placement: string, gated: boolean) {
  const marks = placement === 'none' ? {} : { [`example.com/${placement}`]: 'yes' };
  for (const role of spec.replicatedJobs) {
    const { template } = role.template.spec;
    const kept = Object.entries(template.metadata?.annotations ?? {}).filter(
      ([key]) => !key.startsWith('example.com/'),
    );
    template.metadata = { labels: marks, annotations: { ...Object.fromEntries(kept), ...marks } };
    template.spec.nodeSelector = placement === 'none' ? {} : { [POOL_LABEL]: placement };
    template.spec.tolerations = Object.keys(marks).map((key) => ({ key, operator: 'Exists' }));
    template.spec.schedulingGates = gated ? [{ name: 'example.com/gate' }] : [];
  }
}
