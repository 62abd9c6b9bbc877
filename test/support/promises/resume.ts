import { isDeepStrictEqual } from 'node:util';
import { PREFIX } from '../../../model/api/names.js';
import { hasEnded, holds, isDeleting, isSuperseded, isTracked, roleOf } from '../objects.js';
import type { Change } from '../stream.js';
import { firstChange, isLive, type Life, previous, type Rule } from './world.js';

/** The keys that we, the Job API and the tests' webhooks add to a pod template. */
const ADDED =
  /^(job-name$|controller-uid$|(batch\.kubernetes\.io|(alpha\.)?jobset\.sigs\.k8s\.io|temporal-jobset\.dev|webhook\.example\.com)\/)/;

const NO_EVICTION = {
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
};

/** A Job that starts or resumes has the JobSet's template, and nothing of an earlier one. */
export const resume: Rule = {
  promise: 5,

  *onChange(world, job, change) {
    const started = change.type === 'ADDED' || previous(job).spec?.suspend;
    if (!started || !isJudged(job)) return;
    const { past } = job.jobSet!;
    // No precondition spans two objects, so an edit can overtake a write that is on its way.
    const candidates = past.filter((_, i) => i === past.length - 1 || world.wasInFlight(past[i + 1]!, change));
    if (candidates.every((candidate) => differences(job, candidate).length > 0)) {
      yield `Job ${job.name} was started with ${differences(job, past.at(-1)!).join(' and ')}`;
    }
  },

  *atRest(world) {
    for (const job of world.all('Job')) {
      if (!isJudged(job) || !isLive(job.jobSet!) || isSuperseded(job.object, job.jobSet!.object)) continue;
      const wrong = differences(job, job.jobSet!.past.at(-1)!);
      if (wrong.length > 0) yield `Job ${job.name} runs with ${wrong.join(' and ')}`;
    }
  },
};

function isJudged({ kind, object, gone, stray, jobSet }: Life) {
  if (kind !== 'Job' || !jobSet || gone || stray || !isTracked(object)) return false;
  // After a refused edit, the object's template is not the one in force.
  const refused = firstChange(jobSet, (version) => holds(version, 'EditRefused'));
  return !refused && !object.spec.suspend && !isDeleting(object) && !hasEnded(object);
}

function differences(job: Life, { object: jobSet }: Change) {
  const role = jobSet.spec.replicatedJobs.find(({ name }) => name === roleOf(job.object));
  if (!role) return [];
  const [actual, wanted] = [changeable(job.object.spec.template), changeable(role.template.spec.template)];
  if (jobSet.metadata.annotations?.[`${PREFIX}unattended`] === 'true')
    wanted.annotations = { ...NO_EVICTION, ...wanted.annotations };
  return Object.keys(wanted)
    .filter((field) => !isDeepStrictEqual(actual[field], wanted[field]))
    .map((field) => `${field} ${JSON.stringify(actual[field])} in place of ${JSON.stringify(wanted[field])}`);
}

function changeable({ metadata, spec }) {
  const keep = (map, test) => Object.fromEntries(Object.entries(map ?? {}).filter(test));
  const own = (map) => keep(map, ([key]) => !ADDED.test(key));
  return {
    labels: own(metadata?.labels),
    annotations: own(metadata?.annotations),
    nodeSelector: own(spec.nodeSelector),
    tolerations: (spec.tolerations ?? [])
      .filter(({ key }) => !ADDED.test(key))
      .map((toleration) => keep(toleration, ([, value]) => value !== '')),
    schedulingGates: (spec.schedulingGates ?? []).map(({ name }) => name),
  };
}
