/** What `unattended` makes of a spec. The object keeps the spec as it was written. */
import type { Options } from './options.js';
import type { FailureAction, JobSetSpec, Role, Rule, Spec } from './types.js';

type Settings = Readonly<{ spec: Spec; options: Options }>;

/** The reasons of failures that are no fault of the run. */
export const DISRUPTIONS: readonly string[] = ['Disrupted', 'NodeLost', 'NodeWarning'];

const UNCOUNTED: Partial<Record<FailureAction, FailureAction>> = {
  RestartJobSet: 'RestartJobSetAndIgnoreMaxRestarts',
  RestartJob: 'RestartJobAndIgnoreMaxRestarts',
};

const DISRUPTION_RULE: Rule = {
  name: 'unattended',
  action: 'RestartJobSetAndIgnoreMaxRestarts',
  onJobFailureReasons: DISRUPTIONS,
  onJobFailureMessagePatterns: [],
  targetReplicatedJobs: [],
};

const NO_EVICTION = {
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
};

/** torchrun kills its workers after so long, whatever the pod's grace period. */
const TORCHRUN_GRACE_SECONDS = 30;

export function hasBudget({ failurePolicy }: JobSetSpec): boolean {
  return typeof failurePolicy?.maxRestarts === 'number';
}

export function maxRestartsOf({ spec, options }: Settings): number {
  return options.maxRestarts ?? spec.failurePolicy?.maxRestarts ?? 0;
}

/** A rule that restarts for any failure does so for a disruption too, but at no cost. One that names a reason wins. */
export function failurePolicyOf({ spec, options }: Settings): Spec['failurePolicy'] {
  if (!options.unattended) return spec.failurePolicy;
  const { restartStrategy = 'BlockingRecreate', rules = [] } = spec.failurePolicy ?? {};
  const sparing = (rule: Rule): Rule[] => {
    const action =
      rule.onJobFailureReasons.length + rule.onJobFailureMessagePatterns.length === 0 && UNCOUNTED[rule.action];
    return action ? [{ ...rule, action, onJobFailureReasons: DISRUPTIONS }, rule] : [rule];
  };
  return {
    maxRestarts: maxRestartsOf({ spec, options }),
    restartStrategy,
    rules: [...rules.flatMap(sparing), DISRUPTION_RULE],
  };
}

/** A role's Job template, as its Jobs get it. */
export function jobSpecOf({ spec, options }: Settings, role: Role): Role['template']['spec'] {
  const job = role.template.spec;
  const { metadata, spec: pod } = job.template;
  if (!options.unattended || !pod) return job;
  // A restart in place needs the Job to bear failures, and the agents pass them on.
  const failsAtOnce = spec.failurePolicy?.restartStrategy !== 'InPlaceRestart';
  const { terminationGracePeriodSeconds: grace = 0 } = pod;
  const env = [
    { name: 'PYTHONUNBUFFERED', value: '1' },
    ...(grace > TORCHRUN_GRACE_SECONDS ? [{ name: 'TORCH_ELASTIC_SHUTDOWN_TIMEOUT', value: String(grace) }] : []),
  ];
  const lacking = (given: readonly { name: string }[] = []): typeof env =>
    env.filter(({ name }) => !given.some((each) => each.name === name));
  return {
    ...job,
    ...(failsAtOnce && { backoffLimit: 0 }),
    template: {
      metadata: { ...metadata, annotations: { ...NO_EVICTION, ...metadata?.annotations } },
      spec: {
        ...pod,
        ...(failsAtOnce && { restartPolicy: 'Never' }),
        containers: pod.containers.map((each) => ({ ...each, env: [...(each.env ?? []), ...lacking(each.env)] })),
      },
    },
  };
}
