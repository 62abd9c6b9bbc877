/** A small model of a cluster with one namespace: the store, the Job controller, the garbage collector and kubelets. */
import { timestamp } from '../../model/state/status.js';
import { controllerOf, hasEnded, holds, indexOf, isDeleting } from '../support/objects.js';
import type { Change, Kind } from '../support/stream.js';
import { Agents } from './agents.js';
import { after, between, now } from './clock.js';
import { Nodes } from './nodes.js';

export const NAMESPACE = 'ns';
const FOREGROUND = 'foregroundDeletion';
const GRACE_SECONDS = 30;
const containers = [{ name: 'main' }];
const RUNNING = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const UNSCHEDULABLE = {
  spec: { containers },
  status: { phase: 'Pending', conditions: [{ type: 'PodScheduled', reason: 'Unschedulable', message: 'no room' }] },
};

/** As a JSON merge patch. It changes nothing, and gives `target` itself if the patch makes no difference. */
function merged(target: any, patch: any) {
  if (Array.isArray(patch)) return JSON.stringify(patch) === JSON.stringify(target) ? target : patch;
  if (typeof patch !== 'object') return patch;
  let result = target ?? {};
  for (const key in patch) {
    const value =
      patch[key] === null ? undefined : patch[key] === undefined ? result[key] : merged(result[key], patch[key]);
    if (value === result[key]) continue;
    result = { ...result, [key]: value };
    if (value === undefined) delete result[key];
  }
  return result;
}

export class Cluster {
  readonly changes: Change[] = [];
  readonly nodes = new Nodes();
  readonly agents = new Agents(this);
  version = 0;
  /** How long a pod takes to stop. */
  stopMs = () => between(20, 3000);
  /** Pods that start from now on never become ready. */
  starved = false;
  onChange?: (change: Change) => void;
  private readonly objects = new Map<string, any>();
  private due = false;

  get = (kind: Kind, name: string) => this.objects.get(`${kind}/${name}`);
  all = (kind: Kind) => [...this.objects.values()].filter((object) => object.kind === kind);

  create(kind: Kind, draft: any) {
    const metadata = { namespace: NAMESPACE, ...draft.metadata, uid: `u${this.version}`, generation: 1 };
    return this.store({ ...draft, kind, metadata }, 'ADDED');
  }

  patch(before: any, patch: object) {
    const object = merged(before, patch);
    if (object === before) return before;
    const edited = object.spec !== before.spec;
    const { finalizers = [], generation, deletionGracePeriodSeconds } = object.metadata;
    const goes = isDeleting(object) && finalizers.length === 0 && !deletionGracePeriodSeconds;
    return this.store(
      merged(object, { metadata: { generation: generation + Number(edited) } }),
      goes ? 'DELETED' : 'MODIFIED',
    );
  }

  delete(object: any, { propagationPolicy = 'Background', gracePeriodSeconds = GRACE_SECONDS } = {}) {
    const { finalizers = [], deletionTimestamp } = object.metadata;
    const grace = object.kind === 'Pod' && object.status.phase === 'Running' ? gracePeriodSeconds : 0;
    if (grace > 0 && !deletionTimestamp)
      after(() => this.stopped(object), Math.max(this.stopMs(), this.nodes.upAt(object.spec.nodeName) - now()));
    const others = finalizers.filter((name) => name !== FOREGROUND);
    const metadata = {
      deletionTimestamp: deletionTimestamp ?? timestamp(now() + grace * 1000),
      deletionGracePeriodSeconds: grace,
      finalizers: propagationPolicy === 'Foreground' ? [...others, FOREGROUND] : others,
    };
    return this.patch(object, { metadata });
  }

  podsOf = ({ metadata }) => this.all('Pod').filter((pod) => controllerOf(pod).uid === metadata.uid);

  private stopped({ metadata }) {
    const pod = this.get('Pod', metadata.name);
    if (pod) this.delete(pod, { gracePeriodSeconds: 0 });
  }

  private store(unversioned: any, type: Change['type']) {
    const object = merged(unversioned, { metadata: { resourceVersion: String(++this.version) } });
    const key = `${object.kind}/${object.metadata.name}`;
    if (type === 'DELETED') this.objects.delete(key);
    else this.objects.set(key, object);
    const change = { kind: object.kind, type, object, version: this.version, at: now() };
    this.changes.push(change);
    this.onChange?.(change);
    if (!this.due) after(() => this.reconcile(), between(5, 300));
    this.due = true;
    return object;
  }

  private reconcile() {
    this.due = false;
    for (const key of [...this.objects.keys()]) this.collect(this.objects.get(key));
    for (const job of this.all('Job')) if (!isDeleting(job)) this.runJob(job);
    this.agents.act();
  }

  private collect(object: any) {
    const everything = [...this.objects.values()];
    const { uid, finalizers = [] } = object.metadata;
    if (finalizers.includes(FOREGROUND) && !everything.some((other) => controllerOf(other)?.uid === uid)) {
      return this.patch(object, { metadata: { finalizers: finalizers.filter((name) => name !== FOREGROUND) } });
    }
    const owner = everything.find(({ metadata }) => metadata.uid === controllerOf(object)?.uid);
    if (!controllerOf(object) || isDeleting(object)) return;
    if (!owner) this.delete(object);
    else if (owner.metadata.finalizers?.includes(FOREGROUND)) this.delete(object, { propagationPolicy: 'Foreground' });
  }

  /** One pod stands for all of a Job's. */
  private runJob(job: any) {
    const { metadata, spec } = job;
    if (hasEnded(job))
      return spec.ttlSecondsAfterFinished === 0 && this.delete(job, { propagationPolicy: 'Foreground' });
    const pods = this.podsOf(job);
    const pod = pods.find((each) => !isDeleting(each));
    const condition = (type: string, reason?: string) => ({
      type,
      status: 'True',
      reason,
      lastTransitionTime: timestamp(now()),
    });
    const ending = { Succeeded: condition('Complete'), Failed: condition('Failed', 'BackoffLimitExceeded') }[
      pod?.status.phase
    ];
    if (ending) return this.patch(job, { status: { active: 0, ready: 0, conditions: [ending] } });
    // A pod that was evicted counts only once it has stopped.
    if (!spec.suspend && pods.some((each) => holds(each, 'DisruptionTarget'))) return;
    if (spec.suspend && pod) return this.delete(pod);
    if (!spec.suspend && !pod) {
      const ownerReferences = [{ uid: metadata.uid, controller: true }];
      const labels = { ...spec.template.metadata.labels, 'batch.kubernetes.io/controller-uid': metadata.uid };
      const pod = { metadata: { name: `${metadata.name}-${this.version}`, labels, ownerReferences } };
      const nodeName = !this.starved && this.nodes.placeFor(spec.template.spec, indexOf(job));
      if (!nodeName) return this.create('Pod', { ...pod, ...UNSCHEDULABLE });
      const { uid } = this.create('Pod', { ...pod, spec: { containers, nodeName }, status: RUNNING }).metadata;
      return this.nodes.logs.set(uid, { from: now(), keptFrom: now(), hungAt: Infinity });
    }
    const status = {
      active: Number(!spec.suspend),
      ready: pod?.status.phase === 'Running' ? (spec.parallelism ?? 1) : 0,
      terminating: pods.filter(isDeleting).length,
      startTime: spec.suspend ? undefined : (job.status?.startTime ?? timestamp(now())),
      conditions: spec.suspend ? [holds(job, 'Suspended') ?? condition('Suspended')] : [],
    };
    return this.patch(job, { status });
  }
}
