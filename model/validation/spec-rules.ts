/** The rules that relate one field of a spec to another. A required field may be missing here; the shape reports it. */
import { MAX_INDEXED_PARALLELISM, MAX_INT32, MAX_JOBS, MAX_REPLICAS_FOR_RESTART_JOB } from '../api/limits.js';
import { PREFIX, ROUND_ANNOTATION, SCHEDULING_ANNOTATION, TEMPLATE_ANNOTATION } from '../api/names.js';
import { OPTION_NAMES } from '../api/options.js';
import type { Problem, Role, Spec } from '../api/types.js';
import { mountedNames } from '../render/claims.js';
import { didYouMean } from './near-miss.js';
import { claimTemplatesOf, rolesOf } from './places.js';
import { fieldPath, quote } from './problems.js';

type Problems = Generator<Problem, void, void>;
type Roles = Map<string, Role>;

export function* specProblems(spec: Spec): Problems {
  const roles: Roles = new Map(spec.replicatedJobs.filter(({ name }) => name).map((role) => [role.name, role]));
  yield* repeats('role', spec.replicatedJobs, (index) => `spec.replicatedJobs[${index}].name`);
  const jobs = spec.replicatedJobs.reduce((sum, { replicas }) => sum + replicas, 0);
  if (jobs > MAX_JOBS) yield { path: 'spec.replicatedJobs', message: `makes ${jobs} Jobs; the limit is ${MAX_JOBS}` };
  for (const { role, path } of rolesOf(spec)) {
    yield* jobProblems(role, path);
    yield* misplacedAnnotations(role, path);
    if (spec.failurePolicy?.restartStrategy === 'InPlaceRestart') yield* inPlaceProblems(role, path);
  }
  yield* dependencyProblems(spec, roles);
  yield* unknownTargets(spec.successPolicy.targetReplicatedJobs, 'spec.successPolicy', roles);
  yield* ruleProblems(spec, roles);
  yield* coordinatorProblems(spec, roles);
  yield* claimProblems(spec);
}

function* repeats(what: string, items: readonly { name: string }[], pathOf: (index: number) => string): Problems {
  const seen = new Set<string>();
  for (const [index, { name }] of items.entries()) {
    if (name && seen.has(name)) yield { path: pathOf(index), message: `another ${what} is called ${quote(name)} too` };
    seen.add(name);
  }
}

function noSuchRole(name: string, path: string, roles: Roles): Problem {
  return { path, message: `no role is called ${quote(name)}${didYouMean(name, roles.keys())}` };
}

function* unknownTargets(targets: readonly string[], path: string, roles: Roles): Problems {
  for (const [index, name] of targets.entries()) {
    if (!roles.has(name)) yield noSuchRole(name, `${path}.targetReplicatedJobs[${index}]`, roles);
  }
}

function* jobProblems({ replicas, template }: Role, path: string): Problems {
  const { parallelism, completions, completionMode, podFailurePolicy, template: pod } = template.spec;
  const at = `${path}.template.spec`;
  const pods = replicas * (parallelism ?? 1);
  if (pods > MAX_INT32) {
    yield { path: `${path}.replicas`, message: `replicas times parallelism is ${pods}; the limit is ${MAX_INT32}` };
  }
  if (completionMode === 'Indexed' && parallelism !== undefined) {
    if (completions === undefined) {
      const message = 'is required beside parallelism, since completionMode is Indexed (the default in a JobSet)';
      yield { path: `${at}.completions`, message };
    }
    if (parallelism > MAX_INDEXED_PARALLELISM) {
      yield { path: `${at}.parallelism`, message: `must be at most ${MAX_INDEXED_PARALLELISM} in an Indexed Job` };
    }
  }
  if (podFailurePolicy && pod.spec?.restartPolicy !== 'Never') {
    const message = 'must be Never in a Job with a podFailurePolicy (the default in a JobSet is OnFailure)';
    yield { path: `${at}.template.spec.restartPolicy`, message };
  }
  yield* repeats('container', pod.spec?.containers ?? [], (index) => `${at}.template.spec.containers[${index}].name`);
}

/** The Job must bear any number of failures, and run each of its pods once at a time. */
function* inPlaceProblems({ template: { spec } }: Role, path: string): Problems {
  const must = (field: string, what: string): Problem => ({
    path: `${path}.template.spec.${field}`,
    message: `must be ${what} under InPlaceRestart`,
  });
  if (spec.backoffLimit !== MAX_INT32) yield must('backoffLimit', String(MAX_INT32));
  if (spec.podReplacementPolicy !== 'Failed') yield must('podReplacementPolicy', 'Failed');
  if (spec.completions === undefined || spec.completions !== spec.parallelism) {
    yield must('completions', 'set and equal to parallelism');
  }
}

function* misplacedAnnotations({ template }: Role, path: string): Problems {
  const levels = { template, 'template.spec.template': template.spec.template };
  for (const [level, { metadata }] of Object.entries(levels)) {
    for (const key of Object.keys(metadata?.annotations ?? {})) {
      const at = fieldPath(`${path}.${level}.metadata.annotations`, key);
      if ([TEMPLATE_ANNOTATION, ROUND_ANNOTATION, SCHEDULING_ANNOTATION].includes(key)) {
        yield { path: at, message: 'is set by the worker; remove it' };
      } else if (key.startsWith(PREFIX) && OPTION_NAMES.includes(key.slice(PREFIX.length))) {
        yield { path: at, message: "has no effect here; move it to the JobSet's own annotations" };
      }
    }
  }
}

function* dependencyProblems(spec: Spec, roles: Roles): Problems {
  const earlier = new Set<string>();
  for (const [position, { role, path }] of rolesOf(spec).entries()) {
    if (role.dependsOn.length > 0 && spec.startupPolicy.startupPolicyOrder === 'InOrder') {
      yield { path: `${path}.dependsOn`, message: 'cannot be used together with startupPolicyOrder InOrder' };
    }
    const pathOf = (index: number) => `${path}.dependsOn[${index}].name`;
    yield* repeats('dependency', role.dependsOn, pathOf);
    for (const [index, { name }] of role.dependsOn.entries()) {
      if (name === undefined || earlier.has(name)) continue;
      const at = pathOf(index);
      if (!roles.has(name)) yield noSuchRole(name, at, roles);
      else if (name === role.name) yield { path: at, message: 'a role cannot depend on itself' };
      else if (position === 0) yield { path: at, message: 'the first role cannot depend on another; list it later' };
      else yield { path: at, message: `${quote(name)} is listed later; a role can depend only on earlier ones` };
    }
    earlier.add(role.name);
  }
}

function* ruleProblems(spec: Spec, roles: Roles): Problems {
  const rules = spec.failurePolicy?.rules ?? [];
  const pathOf = (index: number) => `spec.failurePolicy.rules[${index}]`;
  yield* repeats('rule', rules, (index) => `${pathOf(index)}.name`);
  const large = spec.replicatedJobs.find(({ replicas }) => replicas > MAX_REPLICAS_FOR_RESTART_JOB);
  for (const [index, { action, targetReplicatedJobs }] of rules.entries()) {
    yield* unknownTargets(targetReplicatedJobs, pathOf(index), roles);
    if (large && (action === 'RestartJob' || action === 'RestartJobAndIgnoreMaxRestarts')) {
      const limit = `${action} allows at most ${MAX_REPLICAS_FOR_RESTART_JOB} replicas in a role`;
      yield { path: `${pathOf(index)}.action`, message: `${limit}, and ${quote(large.name)} has ${large.replicas}` };
    }
  }
}

function* coordinatorProblems({ coordinator }: Spec, roles: Roles): Problems {
  if (coordinator?.replicatedJob === undefined) return;
  const { replicatedJob: name, jobIndex, podIndex } = coordinator;
  const role = roles.get(name);
  if (!role) return yield noSuchRole(name, 'spec.coordinator.replicatedJob', roles);
  if (jobIndex >= role.replicas) {
    const message = `${jobIndex} is out of range: ${quote(name)} has replicas: ${role.replicas}`;
    yield { path: 'spec.coordinator.jobIndex', message };
  }
  const { completionMode, completions } = role.template.spec;
  if (completionMode !== 'Indexed' || completions === undefined) {
    const message = `${quote(name)} must be Indexed and set completions, or its pods have no fixed address`;
    yield { path: 'spec.coordinator.replicatedJob', message };
  } else if (podIndex >= completions) {
    const message = `${podIndex} is out of range: ${quote(name)} has completions: ${completions}`;
    yield { path: 'spec.coordinator.podIndex', message };
  }
}

function* claimProblems(spec: Spec): Problems {
  const claims = claimTemplatesOf(spec).map(({ template, path }) => ({ ...template.metadata, at: `${path}.metadata` }));
  yield* repeats('claim template', claims, (index) => `${claims[index]?.at}.name`);
  const pods = spec.replicatedJobs.map(({ name, template }) => ({ role: name, pod: template.spec.template.spec }));
  const mounted = new Set(pods.flatMap(({ pod }) => [...mountedNames(pod)]).filter(Boolean));
  const volumes = new Map(pods.flatMap(({ role, pod }) => (pod?.volumes ?? []).map(({ name }) => [name, role])));
  for (const { name, namespace, at } of claims) {
    if (namespace) yield { path: `${at}.namespace`, message: "must not be set: a claim is in the JobSet's namespace" };
    if (!name) continue;
    if (volumes.has(name)) {
      yield { path: `${at}.name`, message: `role ${quote(volumes.get(name))} has a volume called ${quote(name)} too` };
    } else if (!mounted.has(name)) {
      yield { path: `${at}.name`, message: `no container mounts ${quote(name)}${didYouMean(name, mounted)}` };
    }
  }
}
