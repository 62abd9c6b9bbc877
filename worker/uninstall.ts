/** `jobset uninstall`: the way out. It needs the cluster and nothing else. */
import { otherTaskQueue } from '../activities/assignment.js';
import { releaseJob } from '../activities/release.js';
import { type CallOptions, Kube, type Resource } from '../kube/client.js';
import type { KubeSource } from '../kube/config.js';
import { unless } from '../kube/errors.js';
import { FINALIZER, MANAGER, STATE_ANNOTATION, WORKER_SELECTOR } from '../model/api/names.js';
import { deployments, jobs, jobSets, pods } from '../model/api/resources.js';
import type { JobSet, JobSetName } from '../model/api/types.js';
import { ownerOf } from '../model/state/job-view.js';
import { connectTemporal } from '../temporal/connect.js';
import { workersOf } from '../temporal/inspect.js';
import type { TemporalSettings } from '../temporal/settings.js';
import { EDIT_POLICY, removePolicy } from './policy.js';

export interface UninstallOptions extends KubeSource {
  namespaces?: string[];
  taskQueue: string;
  ownNamespace: string;
  dryRun?: boolean;
}

export interface Uninstalled {
  live: (JobSetName & { caveat?: string })[];
  freed: number;
  hadPolicy: boolean;
  /** Another installation needs the policy. */
  keptPolicy: boolean;
  failures: string[];
  /** Those that seem to run still, as far as that can be seen. */
  workers: string[];
}

export async function uninstall(options: UninstallOptions, temporal?: TemporalSettings): Promise<Uninstalled> {
  const kube = new Kube(options);
  const everywhere = async <T>(resource: Resource<T>, how?: CallOptions): Promise<T[]> => {
    const lists = (options.namespaces ?? [undefined]).map((namespace) => kube.list(resource, { namespace }, how));
    return (await Promise.all(lists)).flatMap(({ items }) => items);
  };
  try {
    // Jobs can outlive the CRD, and then need freeing most of all.
    const running = ((await unless([404], everywhere(jobSets))) ?? []).filter(isLiveAndOurs);
    const others = new Set(
      running.flatMap(({ metadata }) => (otherTaskQueue(metadata, options.taskQueue) ? metadata.uid : [])),
    );
    const live = running.filter(({ metadata }) => !others.has(metadata.uid)).map(withCaveat);
    const held = (await everywhere(jobs, { metadataOnly: true }))
      .map(({ metadata }) => metadata)
      .filter((job) => job.finalizers?.includes(FINALIZER) && !others.has(ownerOf(job)?.uid ?? ''));
    const failures: string[] = [];
    if (!options.dryRun) {
      await Promise.all(
        held.map(({ namespace, name, uid }) =>
          releaseJob(kube, { namespace, name, uid }).catch((error: Error) => {
            failures.push(`cannot free the Job ${namespace}/${name}: ${error.message}`);
          }),
        ),
      );
    }
    const freed = held.length - failures.length;
    // The policy serves the whole cluster, and --namespaces leaves the rest of that alone. The agents keep their Roles,
    // and so their policy stays in any case.
    const keptPolicy = !options.namespaces && (others.size > 0 || (await hasOtherWorkers(kube, options)));
    const removal =
      (options.namespaces ?? keptPolicy) ? Promise.resolve(false) : removePolicy(kube, EDIT_POLICY, options.dryRun);
    const hadPolicy = await removal.catch((error: Error) => {
      failures.push(`cannot remove the admission policy: ${error.message}`);
      return false;
    });
    return {
      live,
      freed,
      hadPolicy,
      keptPolicy,
      failures,
      workers: await runningWorkers(kube, options.taskQueue, temporal),
    };
  } finally {
    kube.close();
  }
}

/** Our own Deployment is gone by now, unless this is only a look ahead. */
async function hasOtherWorkers(kube: Kube, { ownNamespace, dryRun }: UninstallOptions): Promise<boolean> {
  const query = { labelSelector: WORKER_SELECTOR };
  const { items = [] } = (await unless([403], kube.list(deployments, {}, { query, metadataOnly: true }))) ?? {};
  return items.some(({ metadata }) => !metadata.deletionTimestamp && !(dryRun && metadata.namespace === ownNamespace));
}

function isLiveAndOurs({ metadata, spec, status }: JobSet): boolean {
  return !status?.terminalState && (spec.managedBy === MANAGER || STATE_ANNOTATION in (metadata.annotations ?? {}));
}

function withCaveat({ metadata: { namespace, name }, spec }: JobSet): Uninstalled['live'][number] {
  const caveat = "upstream's controller will not take it: its managedBy cannot change";
  return { namespace, name, caveat: spec.managedBy === MANAGER ? caveat : undefined };
}

/** Either source may be out of reach, which is no reason to fail. */
async function runningWorkers(kube: Kube, taskQueue: string, settings?: TemporalSettings): Promise<string[]> {
  const query = { labelSelector: WORKER_SELECTOR, fieldSelector: 'status.phase=Running' };
  const running = await kube.list(pods, {}, { query, metadataOnly: true }).catch(() => undefined);
  if (running?.items.length) return running.items.map(({ metadata }) => `pod ${metadata.namespace}/${metadata.name}`);

  const temporal = settings && (await connectTemporal(settings).catch(() => undefined));
  if (!temporal) return [];
  const polling = await workersOf(temporal, taskQueue).catch(() => []);
  await temporal.connection.close();
  return polling;
}
