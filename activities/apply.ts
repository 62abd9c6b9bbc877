/** A client's manifest becomes a JobSet object, or an edit of one. */
import { hasCode, KubeError, orNothing } from '../kube/errors.js';
import { applyManifest, inUpstreamTerms, usersAnnotations, type Via } from '../model/api/apply.js';
import { withDefaults } from '../model/api/defaults.js';
import { holdsRefusedEdit, judgeEdit, REFUSED_EDIT, retentionOf } from '../model/api/edits.js';
import { encodePlacement, isMultiKueueCopy, isUnderKueue, MENDED_COPY } from '../model/api/kueue.js';
import {
  MANAGER,
  PLACEMENT_ANNOTATION,
  RESTARTED_AT_ANNOTATION,
  TASK_QUEUE_LABEL,
  taskQueueLabel,
} from '../model/api/names.js';
import { type Answer, notAllowed, type Refusal } from '../model/api/requests.js';
import { jobSets } from '../model/api/resources.js';
import type { JobSet, JobSetManifest, JobSetName, Problem, Spec } from '../model/api/types.js';
import { same } from '../model/digest.js';
import { withoutNulls } from '../model/json.js';
import { storedLedger } from '../model/state/annotation.js';
import { holds } from '../model/state/status.js';
import { validate } from '../model/validation/validate.js';
import { settleClaims } from './claims.js';
import type { Caller } from './context.js';
import { refuseChange, refuseNamespace } from './permission.js';
import { checkJobs, dryRun, preflight, problemsIn } from './preflight.js';
import { getJobSet, optionsOf } from './read.js';

export type Applied = { verdict: 'absent' } | { verdict: 'created' | 'configured' | 'unchanged'; jobSet: JobSet };

/** Which writes are real. The others are dry runs. */
export interface Writes {
  create: boolean;
  edit: boolean;
  via: Via;
  /** For a JobSet that exists: a new value of the annotation, which restarts it. */
  restartedAt?: string;
}

const invalid = (problems: Problem[]): { refusal: Refusal } => ({ refusal: { kind: 'invalid', problems } });

export async function apply(task: Caller, given: JobSetManifest, writes: Writes): Promise<Answer<Applied>> {
  const problems = validate(given);
  if (problems.length > 0) return invalid(problems);
  const manifest = withoutNulls(given);
  const { namespace, name } = manifest.metadata;
  if (!namespace || !name) return invalid([{ path: 'metadata', message: 'needs a name and a namespace' }]);
  const refusal = refuseNamespace(task, namespace);
  if (refusal) return { refusal };

  for (let tries = 1; ; tries++) {
    try {
      const live = await getJobSet(task, { namespace, name });
      // A workflow that was started to run it has nothing to do.
      if (
        writes.create &&
        writes.via === 'temporal' &&
        live?.status?.terminalState &&
        !live.metadata.deletionTimestamp
      ) {
        const message = `the JobSet ${name} has ${live.status.terminalState.toLowerCase()} already; delete it, or use another name`;
        return { refusal: notAllowed(message) };
      }
      return await (live ? edit(task, manifest, live, writes) : create(task, manifest, { namespace, name }, writes));
    } catch (error) {
      if (hasCode(error, 409) && tries < 10) continue;
      if (!(error instanceof KubeError) || error.passing || error.code === 409) throw error;
      const found = problemsIn(error, '');
      return found.length > 0
        ? invalid(found)
        : { refusal: { kind: error.code === 404 ? 'notFound' : 'notAllowed', message: error.message } };
    }
  }
}

async function create(
  task: Caller,
  manifest: JobSetManifest,
  target: JobSetName,
  { create: real, via }: Writes,
): Promise<Answer<Applied>> {
  const { kube, call, ownership, settings } = task;
  const refusal = refuseChange(task, manifest, false);
  if (refusal) return { refusal };
  const owner = { ...target, annotations: manifest.metadata.annotations };
  const problems = await preflight(task, owner, withDefaults(manifest.spec, target.name));
  if (problems.length > 0) return invalid(problems);

  const draft = forCluster(task, applyManifest(manifest, undefined, via));
  draft.metadata.labels = { ...draft.metadata.labels, [TASK_QUEUE_LABEL]: taskQueueLabel(settings.taskQueue) };
  if (!ownership.isOurs(draft.spec.managedBy)) draft.spec = { ...draft.spec, managedBy: MANAGER };
  const jobSet = await kube.create(jobSets, { namespace: target.namespace }, draft, real ? call : dryRun(call));
  return { output: real ? { verdict: 'created', jobSet } : { verdict: 'absent' } };
}

async function edit(task: Caller, manifest: JobSetManifest, live: JobSet, writes: Writes): Promise<Answer<Applied>> {
  const { edit: real, restartedAt, via } = writes;
  const { namespace, name, deletionTimestamp } = live.metadata;
  const finished = live.status?.terminalState !== undefined;
  const edited = forCluster(task, applyManifest(manifest, live, via));
  if (restartedAt)
    edited.metadata.annotations = { ...edited.metadata.annotations, [RESTARTED_AT_ANNOTATION]: restartedAt };
  // The manifest of a JobSet that was created suspended still says so when the JobSet has finished.
  if (finished) edited.spec = { ...edited.spec, suspend: live.spec.suspend };

  const refusal = refuseChange(task, live);
  if (refusal) return { refusal };
  if (deletionTimestamp)
    return { refusal: notAllowed(`the JobSet ${name} is being deleted; apply it again once it is gone`) };

  if (finished && restartedAt) {
    return {
      refusal: notAllowed(`the JobSet ${name} has ended and cannot be restarted; delete it and apply it again`),
    };
  }

  const [before, after] = [withDefaults(live.spec, name), withDefaults(edited.spec, name)];
  const metadataOf = (jobSet: JobSetManifest): unknown => [jobSet.metadata.labels ?? {}, usersAnnotations(jobSet)];
  const mark = edited.metadata.annotations?.[RESTARTED_AT_ANNOTATION];
  const restarts = Boolean(mark) && mark !== live.metadata.annotations?.[RESTARTED_AT_ANNOTATION];
  const replacing = restarts || holds(live.status, 'Held') !== undefined;
  // A try that lost its reply has written it all.
  const isDone = restartedAt !== undefined && !restarts;
  const judged = replacing || isDone ? judgeEdit(before, after, false, replacing) : judgeLiveEdit(live, before, after);
  const problems = [...optionsOf(task, manifest.metadata.annotations, after).problems, ...judged.problems];
  if (problems.length > 0) return invalid(problems);
  const accepted = judged.spec;
  const sameSpec = same(before, accepted);
  if (sameSpec && same(metadataOf(live), metadataOf(edited))) return { output: { verdict: 'unchanged', jobSet: live } };

  const mended = !same(before.replicatedJobs, accepted.replicatedJobs);
  if (mended) {
    if (isMultiKueueCopy(live.metadata)) return invalid([MENDED_COPY]);
    const objections = finished
      ? [{ path: 'spec.replicatedJobs', message: 'cannot change once the JobSet has finished' }]
      : await checkJobs(task, edited.metadata as JobSetName, after);
    if (objections.length > 0) return invalid(objections);
  }
  let object = sameSpec ? { ...edited, spec: live.spec } : edited;
  if (mended && (replacing || before.suspend) && isUnderKueue(live.metadata, before)) {
    object = queuedAgain(edited, applyManifest(manifest, { ...live, spec: { ...live.spec, suspend: true } }).spec);
  }
  const jobSet = await task.kube.replace(jobSets, { namespace, name }, object, real ? task.call : dryRun(task.call));
  // The watcher does the same, but a deletion may be next.
  if (real && !same(retentionOf(before), retentionOf(accepted))) await orNothing(settleClaims(task, jobSet));
  return { output: { verdict: 'configured', jobSet } };
}

/**
 * Kueue goes by the templates in its Workload, and writes their scheduling back when it suspends. So a mend gives up
 * the admission, and leaves its own scheduling in an annotation for watcher/kueue.ts.
 */
function queuedAgain(jobSet: JobSetManifest, suspended: JobSetManifest['spec']): JobSetManifest {
  const annotations = { ...jobSet.metadata.annotations, [PLACEMENT_ANNOTATION]: encodePlacement(suspended) };
  const spec = { ...jobSet.spec, replicatedJobs: suspended.replicatedJobs, suspend: true };
  return { ...jobSet, metadata: { ...jobSet.metadata, annotations }, spec };
}

/** The object may hold an edit that was refused, and that does not run. Then all that can be applied is its undoing. */
function judgeLiveEdit(live: JobSet, before: Spec, after: Spec): ReturnType<typeof judgeEdit> {
  const judged = judgeEdit(before, after);
  const { accepted } = storedLedger(live) ?? {};
  const told = holds(live.status, 'EditRefused')?.message;
  const refused = { ...REFUSED_EDIT, ...(told && { message: `${REFUSED_EDIT.message} (${told})` }) };
  if (holdsRefusedEdit(before, accepted)) {
    return { spec: after, problems: holdsRefusedEdit(after, accepted) ? [refused] : [] };
  }
  // The digest leaves out the fields that may change at times, and a ledger of format 1 may have none.
  if (!told?.match(accepted ? /can change only/ : /(^|; )spec\./) || holdsRefusedEdit(after, accepted)) return judged;
  return { spec: after, problems: same(before.replicatedJobs, after.replicatedJobs) ? [refused] : [] };
}

function forCluster({ ownership }: Caller, jobSet: JobSetManifest): JobSetManifest {
  return ownership.crdIsOurs ? jobSet : { ...jobSet, spec: inUpstreamTerms(jobSet.spec) };
}
