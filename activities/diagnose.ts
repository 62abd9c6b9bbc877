/** Asks the pods of a failure what went wrong. It gives what it can learn in time. */
import { gzipSync } from 'node:zlib';
import { orNothing } from '../kube/errors.js';
import type { Pod } from '../model/api/kubernetes.js';
import { JOB_UID_LABEL, Label } from '../model/api/names.js';
import type { Spec } from '../model/api/types.js';
import { byLikelihood, bystander, newestAmong, type Suspect, suspectsIn, suspectsOf } from '../model/pods/suspects.js';
import type { Preconditions, Reply } from '../model/state/replies.js';
import type { Question, Testimony } from '../model/verdict/inquiry.js';
import { isNoEcho, onlyLostPeer, wasKilledUnexplained } from '../model/verdict/signs.js';
import { groupsOf, stuckIn } from '../model/verdict/stacks.js';
import { ECHO_MS, ownFailures, verdictOf } from '../model/verdict/verdict.js';
import { rankOf, type Witness } from '../model/verdict/witness.js';
import type { Task } from './context.js';
import { type FencedTask, withFence } from './fence.js';
import { type Heard, keptLogsOf, listenTo } from './last-words.js';
import { onLostNodes } from './nodes.js';
import { listPods } from './pods.js';

/** Of the pods that failed, and of the others if those only lost a peer or the run hangs. */
const LOGS_READ = { suspects: 8, others: 128 };
/** From when a node is Ready again until the Jobs of its dead pods have failed. */
const REBOOT_MS = 60_000;

async function podsOf(
  fenced: FencedTask,
  { culprit, attempt }: Question,
  more: object,
  own = attempt === undefined,
): Promise<Pod[]> {
  const { namespace, uid } = fenced.owner;
  const labelSelector = own
    ? `${JOB_UID_LABEL}=${culprit.uid}`
    : `${Label.jobSetUid}=${uid},${Label.attempt}=${attempt}`;
  return (await orNothing(listPods(fenced, { namespace, labelSelector, cached: true, ...more }))) ?? [];
}

/** The pods that have failed. They go at once with their Jobs. */
export async function findSuspects(fenced: FencedTask, question: Question): Promise<Suspect[]> {
  const { culprit, attempt, reason, at } = question;
  if (reason === 'NoProgress') return [];
  const listOwn = (cached: boolean): Promise<Pod[]> =>
    podsOf(fenced, question, { cached, fieldSelector: culprit.pod && `metadata.name=${culprit.pod}` }, true);
  const [own, others] = await Promise.all([
    listOwn(true),
    attempt === undefined ? [] : podsOf(fenced, question, { fieldSelector: 'status.phase=Failed' }),
  ]);
  const suspects = suspectsOf(own, others, at);
  // The cache may be behind.
  const found = suspects.length > 0 ? suspects : suspectsOf(await listOwn(false), others, at);
  return found.slice(0, LOGS_READ.suspects);
}

export async function testify(fenced: FencedTask, question: Question, suspects: Suspect[]): Promise<Testimony> {
  const { reason, at } = question;
  const first = await Promise.all(suspects.map((each, i) => listenTo(fenced, each, { probe: i === 0 })));
  const [failed] = ownFailures({ reason, at, witnesses: first.map(({ witness }) => witness) });
  const isSettled = failed && isNoEcho(failed) && fenced.view.options.avoidNodeAfter === undefined;
  const all = isSettled ? [] : await podsOf(fenced, question, {});
  const heard = [...first, ...(await hearOthers(fenced, question, all, first, failed))];
  await Promise.all(first.map((each) => noteReboot(fenced, each, at)));

  const complete = isComplete(heard, fenced.spec, question) || undefined;
  const stacks = heard.flatMap(({ witness, stacks }) =>
    stacks.map((stack) => ({ ...stack, pod: witness.pod, rank: stack.rank ?? rankOf(witness, fenced.spec) })),
  );
  // A driver or a dashboard is in no collective, and at a line of its own.
  const recording = heard
    .filter(({ stacks }) => stacks.some(({ pending }) => pending !== undefined))
    .map(({ witness }) => witness.role);
  const gang = heard.filter(({ witness }) =>
    (recording.length > 0 ? recording : [question.culprit.role]).includes(witness.role),
  );
  const stuck = stuckIn(
    stacks.filter(({ pod }) => gang.some(({ witness }) => witness.pod === pod)),
    complete === true && gang.every((each) => each.stacks.length > 0),
  );
  const placed = all.filter(({ spec }) => spec.nodeName);
  const witnesses = heard.map(({ witness, stacks: [own] }): Witness => ({
    ...witness,
    ...(stuck?.pod === witness.pod ? { stuck: stuck.why, line: stuck.line } : { line: own?.line }),
    // It can be the tail of the log.
    terminationMessage: fenced.view.options.keepLogs === 'off' ? undefined : witness.terminationMessage,
    nodeShare: placed.filter(({ spec }) => spec.nodeName === witness.node).length / placed.length || undefined,
  }));

  const { culprit, kind } = verdictOf({ ...question, witnesses, complete });
  const speakers = heard
    .filter(({ log }) => log.length > 0)
    .sort((a, b) => Number(b.witness.pod === culprit?.pod) - Number(a.witness.pod === culprit?.pod));
  const logs = keptLogsOf(speakers);
  const isQuoted = ({ pod }: Witness): boolean => logs.some((each) => each.pod === pod);
  return {
    witnesses: witnesses.map((each) => (isQuoted(each) ? each : { ...each, lastLines: undefined })),
    complete,
    stacks: kind === 'hang' && stacks.length > 0 ? groupsOf(stacks) : undefined,
    logs: logs.length > 0 ? gzipSync(JSON.stringify(logs)).toString('base64') : undefined,
  };
}

/** A node that comes back tells of the containers that died with it as if they had been killed. */
async function noteReboot(fenced: FencedTask, heard: Heard, failedAt: number): Promise<void> {
  const startedAt = Date.parse(heard.pod.status?.startTime ?? '');
  if (!wasKilledUnexplained(heard.witness) || !startedAt) return;
  const backAfter = Math.max(startedAt, failedAt - REBOOT_MS);
  const [lost] = (await orNothing(onLostNodes(fenced, [heard.witness], backAfter))) ?? [];
  heard.witness = lost ?? heard.witness;
}

/** The rest of the attempt: what has ended of late, what is on a lost node and, if no pod owns the failure, the logs. */
async function hearOthers(
  fenced: FencedTask,
  question: Question,
  all: Pod[],
  first: Heard[],
  failed?: Witness,
): Promise<Heard[]> {
  const { reason, at, began = at } = question;
  const starts = first.map(({ witness }) => witness.silentSince ?? witness.at ?? at);
  // The last progress is known only to within a timeout.
  const from = Math.min(began - (at - began), ...starts) - ECHO_MS;
  const failedAt = Math.min(at, ...first.map(({ witness }) => witness.at ?? at));
  const newest = newestAmong(all);
  const others = all
    .filter(
      (pod) => pod.status?.phase !== 'Succeeded' && !first.some(({ witness }) => witness.pod === pod.metadata.name),
    )
    .flatMap((pod) => {
      const [ended] = suspectsIn(pod, newest(pod), at)
        .filter(({ witness }) => witness.fate !== 'sidecar' && (witness.toldAt ?? (witness.at ?? at) >= from))
        .sort(byLikelihood);
      return ended ?? (pod.status?.phase === 'Failed' ? [] : bystander(pod, at));
    });
  const unconfirmed = [...first, ...others]
    .filter(({ pod }) => pod.status?.phase !== 'Failed')
    .map(({ witness }) => witness);
  const wantsLogs = !failed && (reason === 'NoProgress' || first.some(({ witness }) => onlyLostPeer(witness)));
  const wantsStacks = reason === 'NoProgress' || first.some(({ witness }) => witness.log === 'timedOut');
  // A pod that has not failed is the likelier to be the one that the others waited for.
  const asked = (wantsLogs ? others : []).sort(
    (a, b) => Number(a.witness.fate === 'failed') - Number(b.witness.fate === 'failed'),
  );
  const [lost = [], heard] = await Promise.all([
    orNothing(onLostNodes(fenced, unconfirmed)),
    Promise.all(
      asked
        .slice(0, LOGS_READ.others)
        .map((each) => listenTo(fenced, each, { stacks: wantsStacks, errorsWithin: [from, failedAt + 1000] })),
    ),
  ]);
  const unheard = others.filter(
    ({ witness }) =>
      (witness.toldAt ?? lost.some(({ pod }) => pod === witness.pod)) &&
      !heard.some((each) => each.witness.pod === witness.pod),
  );
  const rest = [...heard, ...unheard.slice(0, LOGS_READ.suspects).map((each) => ({ ...each, log: [], stacks: [] }))];
  for (const each of [...first, ...rest]) {
    each.witness = { ...each.witness, nodeLostAt: lost.find(({ pod }) => pod === each.witness.pod)?.nodeLostAt };
  }
  return rest;
}

function isComplete(heard: Heard[], { replicatedJobs }: Spec, { attempt }: Question): boolean {
  return replicatedJobs.every(({ name, replicas, template: { spec } }) => {
    const { parallelism = 1, completions = parallelism } = spec;
    const ranks = new Set(
      heard.flatMap(({ witness }) =>
        witness.role === name
          ? `${witness.jobIndex}/${spec.completionMode === 'Indexed' ? witness.index : witness.pod}`
          : [],
      ),
    );
    return (
      ranks.size === 0 || ranks.size >= (attempt === undefined ? 1 : replicas) * Math.min(parallelism, completions)
    );
  });
}

/** For a failure whose rule depends on its cause, before anything is decided. */
export function findCause(
  task: Task,
  input: Preconditions & { question: Question },
): Promise<Reply & { testimony?: Testimony }> {
  return withFence(task, input, async (fenced): Promise<Reply & { testimony: Testimony }> => ({
    testimony: await testify(fenced, input.question, await findSuspects(fenced, input.question)),
  }));
}

/** For pods that could not be reached when the Job failed. */
export async function checkNodes(
  task: Task,
  { witnesses }: Preconditions & { witnesses: Witness[] },
): Promise<Reply & { lost: Witness[] }> {
  return { lost: (await orNothing(onLostNodes(task, witnesses))) ?? [] };
}
