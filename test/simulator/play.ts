/** The bundle's entry: plays a script on the simulated installation, and judges it. */
import { PREFIX, RESTARTED_AT_ANNOTATION } from '../../model/api/names.js';
import { parseDuration } from '../../model/duration.js';
import { timestamp } from '../../model/state/status.js';
import { place } from '../soak/shape.js';
import { controllerOf, hasEnded, holds, isDeleting } from '../support/objects.js';
import { checkPromises } from '../support/promises/checker.js';
import type { Harm } from '../support/promises/world.js';
import { transcript } from '../support/stream.js';
import { advance, after, now, reset } from './clock.js';
import { NAMESPACE } from './cluster.js';
import { HARDWARE_ERROR, OWN_ERROR } from './gang.js';
import { Installation } from './installation.js';
import { NODES } from './nodes.js';

export { playFleet } from './fleet.js';

export interface Script {
  manifest: any;
  /** Lines such as `fail a-0` or `wait 3s`: see `ACTIONS`. */
  actions: string[];
  /** Decides how long each request and each pod takes. */
  timing?: number;
  maxHistoryEvents?: number;
}

/** Longer than a sweep, and than the longest wait before a retry. */
const SETTLE_MS = 70_000;

const ms = (text: string) => parseDuration(text)!;

function actionsOn(site: Installation) {
  const { cluster, api } = site;
  const { nodes } = cluster;
  const withJobSet = (act: (jobSet) => unknown) =>
    void (cluster.get('JobSet', 'js') && act(cluster.get('JobSet', 'js')));
  const edit = (patch: object) => withJobSet((jobSet) => cluster.patch(jobSet, patch));
  const jobsOf = (target: string) =>
    cluster.all('Job').filter(({ metadata }) => target === 'all' || `${metadata.name}-`.startsWith(`js-${target}-`));
  const commandsOf = (target: string) =>
    jobsOf(target)
      .flatMap(cluster.podsOf)
      .filter((pod) => !isDeleting(pod) && pod.status.phase === 'Running' && cluster.agents.runsCommand(pod));
  const exit = (phase: string) => (target: string) =>
    commandsOf(target).forEach((pod) => cluster.patch(pod, { status: { phase } }));
  const takeDown = (name: string, forMs: number) => {
    nodes.takeDown(name, forMs);
    after(() => cluster.agents.act(), forMs);
  };
  return {
    wait: (time) => advance(ms(time)),
    succeed: exit('Succeeded'),
    fail: exit('Failed'),
    'fail-command': (target, ecc) =>
      commandsOf(target).forEach((pod) => {
        if (ecc) site.gang.harms.push({ reason: 'BadNode', node: pod.spec.nodeName });
        cluster.agents.fail(pod, ecc ? HARDWARE_ERROR : OWN_ERROR);
      }),
    spread: () => (nodes.spreads = true),
    strike: (fault, rank) => site.gang.strike(fault, Number(rank)),
    evict: (target) => commandsOf(target).forEach((pod) => cluster.delete(pod)),
    suspend: () => edit({ spec: { suspend: true } }),
    resume: (placement = 'none') =>
      withJobSet(({ spec }) => {
        const edited = { spec: JSON.parse(JSON.stringify(spec)) };
        if (spec.suspend) place(edited, placement, false);
        edit({ spec: { ...edited.spec, suspend: false } });
      }),
    set: (option, value) => edit({ metadata: { annotations: { [PREFIX + option]: value } } }),
    delete: (propagationPolicy) => withJobSet((jobSet) => cluster.delete(jobSet, { propagationPolicy })),
    'delete-job': (target, propagationPolicy) =>
      jobsOf(target)
        // Whole seconds cannot tell such a failure from one that the deletion caused: see docs/promises.md.
        .filter((job) => holds(job, 'Failed')?.lastTransitionTime !== timestamp(now()))
        .map((job) => cluster.delete(job, { propagationPolicy })),
    'stop-pods-in': (time) => (cluster.stopMs = () => ms(time)),
    starve: () => (cluster.starved = true),
    signal: (name) => site.signal(name),
    terminate: () => site.terminate(),
    upgrade: (time) => site.upgrade(ms(time)),
    crash: (time) => site.crash(ms(time)),
    refuse: (verb, resource, time) =>
      api.refusals.push({ request: `${verb} ${resource}`, from: now(), until: now() + ms(time), times: 0 }),
    delay: (verb, resource, time) => api.delays.set(`${verb} ${resource}`, ms(time)),
    'break-writes': (...codes) => api.faults.push(...codes.map(Number)),
    'break-signals': (...faults) => site.signalFaults.push(...faults),
    'stall-watch': (time) => (site.stalledUntil = now() + ms(time)),
    relist: () => site.relist(),
    'stop-api-server': (time) => site.stopApiServer(ms(time)),
    'stop-temporal': (time) => (site.temporalDownUntil = now() + ms(time)),
    hang: () => nodes.hang(),
    'lose-node': (name, time) => (
      nodes.losses.push({ name, from: now(), until: now() + ms(time) }),
      takeDown(name, ms(time))
    ),
    // Shorter than any timeout, unless it is down already.
    'blip-node': (node) => {
      site.gang.harms.push({ reason: 'NotReady', node });
      if (now() > nodes.upAt(node) + 1000) takeDown(node, 5000);
    },
    'break-logs': (time) => (nodes.logsBrokenUntil = now() + ms(time)),
    'rotate-logs': () => nodes.logs.forEach((log) => (log.keptFrom = now() + 1)),
    'skew-clocks': (time) => (nodes.skewMs = ms(time)),
    'hook-answers': (...answers) => site.hookAnswers.push(...answers),
    'restart-with': (image) =>
      withJobSet(({ spec }) => {
        const edited = JSON.parse(JSON.stringify(spec));
        for (const role of edited.replicatedJobs) role.template.spec.template.spec.containers[0].image = image;
        edit({ metadata: { annotations: { [RESTARTED_AT_ANNOTATION]: `${cluster.version}` } }, spec: edited });
      }),
  };
}

async function begin({ manifest, actions, timing = 1, maxHistoryEvents = 2000 }: Script) {
  reset(timing);
  const site = new Installation(maxHistoryEvents);
  const known = actionsOn(site);
  const act = async (line: string) => {
    const [name, ...words] = line.split(' ');
    site.log.push(`> ${line}`);
    await known[name!](...words);
  };
  site.cluster.create('JobSet', manifest);
  for (const line of actions) await act(line);
  return { site, act };
}

function breaches({ cluster, api, told, log, gang }: Installation) {
  const manualRestarts = { js: log.filter((line) => line === '> signal restart').length };
  const { refusals, unfencedDeletes, events } = api;
  const harms = [...harmsIn(cluster), ...gang.harms];
  const outages = log.flatMap(
    (line) => /^> (?:crash|upgrade|stop-temporal|stop-api-server) (\S+)/.exec(line)?.[1] ?? [],
  );
  const outageMs = outages.reduce((sum, time) => sum + ms(time), 0);
  const context = { harms, outageMs, refusals, unfencedDeletes, manualRestarts, told: [...told, ...events] };
  return checkPromises(cluster.changes, context).map(({ promise, message }) => `promise ${promise}: ${message}`);
}

/** The Jobs whose pods hung, or were on a node while it was lost. */
function harmsIn({ nodes, changes }: Installation['cluster']): Harm[] {
  const pods = changes.filter(({ kind, type }) => kind === 'Pod' && type === 'ADDED');
  return pods.flatMap(({ object: pod, at }) => {
    const { uid } = pod.metadata;
    const goneAt =
      changes.find(({ type, object }) => type === 'DELETED' && object.metadata.uid === uid)?.at ?? Infinity;
    const wasLost = nodes.losses.some(
      ({ name, from, until }) => name === pod.spec.nodeName && from < goneAt && at < until,
    );
    const hung = nodes.everHung.has(uid);
    return [wasLost && 'NodeLost', hung && 'NoProgress'].flatMap((reason) =>
      reason ? { reason, job: controllerOf(pod).uid } : [],
    );
  });
}

/** What a run once reported of an attempt must be in the last report too, whatever came between. */
function lostAttempts({ handedOver, execution, terminated }: Installation) {
  const attempts = execution?.report?.attempts;
  // Only the latest 20 are kept. A deleted JobSet's last run may be terminated before it has any to report.
  if (!attempts || (execution === terminated && attempts.length === 0) || attempts.length >= 20) return [];
  return handedOver.flatMap(({ attempt, startedAt, cause }) => {
    const kept = attempts.find((each) => each.attempt === attempt && each.startedAt === startedAt);
    return kept && (kept.cause || !cause)
      ? []
      : `attempt ${attempt}, from ${startedAt}, is lost${kept ? ' in part' : ''}`;
  });
}

/** What the workflow did, between the script's lines. */
export async function transcriptOf(script: Script) {
  const { site } = await begin(script);
  return { log: site.log, breaches: breaches(site), result: site.result };
}

/** Plays the script, lets the faults run out, and brings the JobSet to its end. Gives what went wrong. */
export async function judge(script: Script) {
  const { site, act } = await begin(script);
  const { cluster, api } = site;
  const jobSet = () => cluster.get('JobSet', 'js');
  const isLive = () => jobSet() && !jobSet().status?.terminalState;
  const problems: string[] = [];
  const settle = async () => {
    for (let rounds = 0; rounds === 0 || now() - api.lastWriteAt < SETTLE_MS; rounds++) {
      if (rounds > 10) return problems.push('the writing does not stop');
      await advance(SETTLE_MS);
    }
    return problems.push(...breaches(site));
  };

  [api.faults, site.signalFaults] = [[], []];
  const ends = [api.downUntil, site.temporalDownUntil, cluster.nodes.logsBrokenUntil, ...NODES.map(cluster.nodes.upAt)];
  await advance(Math.max(now(), ...ends, ...api.refusals.map(({ until }) => until!)) - now());
  if (!site.worker) await advance(SETTLE_MS);
  // A rotation counts as progress when it is seen, so a hang behind one takes up to two timeouts.
  if (script.actions.includes('rotate-logs')) await advance(SETTLE_MS);
  await settle();
  if (isLive() && holds(jobSet(), 'Blocked')) problems.push(`it stays blocked: ${holds(jobSet(), 'Blocked').message}`);
  if (isLive() && holds(jobSet(), 'EditRefused')) problems.push(holds(jobSet(), 'EditRefused').message);
  const running = cluster.all('Pod').filter((pod) => pod.status.phase === 'Running' && !isDeleting(pod));
  const hangs =
    running.length > 0 && running.every(({ metadata }) => cluster.nodes.logs.get(metadata.uid)!.hungAt < now());
  // A rotation can take the only progress that there ever was, or leave the log empty. The JobSet says so.
  const isUnproven = script.actions.includes('rotate-logs') && isLive() && holds(jobSet(), 'DetectionPaused');
  if (isLive() && hangs && !isUnproven && jobSet().metadata.annotations?.[`${PREFIX}progress-timeout`])
    problems.push('a hang goes unnoticed');
  for (let rounds = 0; isLive() && rounds < 8; rounds++) {
    if (holds(jobSet(), 'Held')) await act('signal restart');
    for (const line of ['resume', 'succeed all', 'wait 10s']) await act(line);
  }
  await settle();
  if (isLive()) problems.push('the JobSet does not end');
  if (!cluster.all('Job').every(hasEnded)) problems.push('a Job runs on');
  if (site.execution?.closed === false) problems.push('the workflow does not end');
  problems.push(...lostAttempts(site));
  const isDisturbed = script.actions.some((line) => !/^(wait|strike|spread|stop-pods-in)/.test(line));
  problems.push(...site.gang.wrongVerdicts(site.execution?.report?.attempts ?? [], isDisturbed));
  const story = () => [...site.log, `The stream of ${NAMESPACE}:`, ...transcript(cluster.changes)];
  return { problems: [...new Set(problems)], story };
}
