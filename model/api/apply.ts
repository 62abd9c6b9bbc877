/** What applying a manifest makes of a JobSet object. */
import { same } from '../digest.js';
import { isObject, parseJson, without } from '../json.js';
import { withDefaults } from './defaults.js';
import { isUnderKueue, schedulingDigests, withKueuesPart } from './kueue.js';
import { APPLIED_ANNOTATION, BOOKKEEPING } from './names.js';
import type { JobSetManifest, JobSetSpec } from './types.js';

/**
 * The keys that the last manifest set. As with kubectl, the next one removes those it lacks, and no others.
 * Under Kueue, `scheduling` tells that manifest's placement from what Kueue has added.
 */
type Applied = Partial<Record<'labels' | 'annotations' | 'spec' | 'scheduling' | 'via', string[]>>;

/** The way by which a client's request came. */
export type Via = 'kubernetes' | 'temporal';

function lastApplied({ metadata }: JobSetManifest): Applied {
  const applied = parseJson(metadata.annotations?.[APPLIED_ANNOTATION]);
  return isObject(applied) && Object.values(applied).every(Array.isArray) ? applied : {};
}

export function cameThroughTemporal(jobSet: JobSetManifest): boolean {
  const { spec, via = ['temporal'] } = lastApplied(jobSet);
  return spec !== undefined && via.includes('temporal');
}

/** Leaves out the annotations in which we keep our own books. */
export function usersAnnotations({ metadata }: JobSetManifest): Record<string, string> {
  return without(metadata.annotations, BOOKKEEPING);
}

/** `live` is absent for a JobSet that is yet to be created. */
export function applyManifest<Live extends JobSetManifest>(
  manifest: JobSetManifest,
  live?: Live,
  via: Via = 'temporal',
): Live | JobSetManifest {
  const { name, namespace, labels, ownerReferences, finalizers } = manifest.metadata;
  const annotations = usersAnnotations(manifest);
  const before = live ? lastApplied(live) : {};
  const { metadata, spec: liveSpec } = live ?? manifest;
  const underKueue = isUnderKueue(metadata, withDefaults(liveSpec, ''));
  const written = live && repeatsVariables(live.spec) ? manifest.spec : withoutRepeatedVariables(manifest.spec);
  const spec = withSettledDefaults({ ...without(live?.spec, before.spec), ...written }, live?.spec);
  const applied: Applied = {
    labels: Object.keys(labels ?? {}),
    annotations: Object.keys(annotations),
    // A manifest that is silent on these two leaves them as they are.
    spec: Object.keys(without(manifest.spec, ['suspend', 'managedBy'])),
    ...(underKueue && { scheduling: schedulingDigests(written) }),
    via: [via],
  };
  const { apiVersion, kind } = manifest;
  return {
    ...(live ?? { apiVersion, kind }),
    metadata: {
      ...(live?.metadata ?? { name, namespace, ownerReferences, finalizers }),
      labels: { ...without(live?.metadata.labels, before.labels), ...labels },
      annotations: {
        ...without(live?.metadata.annotations, before.annotations),
        ...annotations,
        [APPLIED_ANNOTATION]: JSON.stringify(applied),
      },
    },
    spec: live && underKueue ? withKueuesPart(spec, live.spec, before.scheduling) : spec,
  };
}

/**
 * Upstream's CRD has other defaults than ours, so they are written out. A JobSet that exists keeps its strategy,
 * which cannot change, and may be an earlier default.
 */
function withSettledDefaults(spec: JobSetSpec, live?: JobSetSpec): JobSetSpec {
  const { failurePolicy, volumeClaimPolicies } = spec;
  const stored = live?.failurePolicy?.restartStrategy;
  const restartStrategy = failurePolicy?.restartStrategy ?? (stored === 'Recreate' ? stored : 'BlockingRecreate');
  return {
    ...spec,
    ...(failurePolicy && { failurePolicy: { ...failurePolicy, restartStrategy } }),
    ...(volumeClaimPolicies && {
      volumeClaimPolicies: volumeClaimPolicies.map((policy) => ({
        ...policy,
        retentionPolicy: { whenDeleted: policy.retentionPolicy?.whenDeleted ?? 'Retain' },
      })),
    }),
  };
}

/**
 * A pod may set a variable twice, and the last wins, but a CRD's list has each key once. A variable stays repeated,
 * for the API server to refuse, where a value refers to the earlier setting.
 */
function withoutRepeatedVariables(spec: JobSetSpec): JobSetSpec {
  type Variable = { name: string; value?: string };
  const isOverridden = ({ name }: Variable, i: number, all: Variable[]): boolean => {
    const next = all.findIndex((other, j) => j > i && other.name === name);
    return next > 0 && !all.slice(i + 1, next + 1).some(({ value }) => value?.includes(`$(${name})`));
  };
  const lastWins = (key: string, value: unknown): unknown =>
    key === 'env' && Array.isArray(value) ? (value as Variable[]).filter((...each) => !isOverridden(...each)) : value;
  return JSON.parse(JSON.stringify(spec, lastWins)) as JobSetSpec;
}

/** As a JobSet may that was stored before the CRD had keys. Its templates cannot change, so it keeps the repeats. */
function repeatsVariables(spec: JobSetSpec): boolean {
  return !same(spec, withoutRepeatedVariables(spec));
}

/** Upstream's CRD knows the blocking strategy by one name only. */
export function inUpstreamTerms(spec: JobSetSpec): JobSetSpec {
  if (spec.failurePolicy?.restartStrategy !== 'BlockingRestart') return spec;
  return { ...spec, failurePolicy: { ...spec.failurePolicy, restartStrategy: 'BlockingRecreate' } };
}
