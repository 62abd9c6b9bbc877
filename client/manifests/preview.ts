/** What JobSets would create. Objects are made and written one by one, since all at once can be gigabytes. */
import { withDefaults } from '../../model/api/defaults.js';
import type { JobSetManifest } from '../../model/api/types.js';
import { sortedJson } from '../../model/digest.js';
import { jobRenderer, renderClaims, renderService } from '../../model/render/render.js';
import { nameOf } from '../../model/validation/name-rules.js';
import { toYaml } from './to-yaml.js';
import { formatOptions, readOptions } from '../../model/api/options.js';
import { hasBudget, maxRestartsOf } from '../../model/api/unattended.js';

/** Also the Jobs that would wait for a dependency. */
export function* firstAttempt(manifests: (JobSetManifest & { metadata: { namespace: string } })[]): Generator<object> {
  for (const { metadata, spec: given } of manifests) {
    const owner = { namespace: metadata.namespace, name: nameOf(metadata), annotations: metadata.annotations };
    const spec = withDefaults(given, owner.name);
    const renderJob = jobRenderer(owner, spec, readOptions(owner.annotations).options);
    for (const { name: role, replicas } of spec.replicatedJobs) {
      for (let index = 0; index < replicas; index++) {
        yield renderJob({ role, index, attempt: 0, jobAttempt: 0, round: 0, priority: 0 });
      }
    }
    const service = renderService(owner, spec);
    if (service) yield service;
    yield* renderClaims(owner, spec);
  }
}

/** What no Job shows of an unattended JobSet: the values that are in force, unless the workers have other defaults. */
export function unattendedNote({ metadata, spec }: JobSetManifest): string | undefined {
  const { options } = readOptions(metadata.annotations, {}, { hasBudget: hasBudget(spec) });
  const budget = `maxRestarts=${maxRestartsOf({ spec: withDefaults(spec, ''), options })}`;
  return options.unattended && `${nameOf(metadata)} runs with ${[...formatOptions(options), budget].join(', ')}`;
}

/** The pieces of a Kubernetes `List`. Keys are sorted, so that two renderings differ only where their meaning does. */
export function* listText(items: Iterable<object>, format: 'yaml' | 'json'): Generator<string> {
  let empty = true;
  yield format === 'json'
    ? '{\n  "apiVersion": "v1",\n  "kind": "List",\n  "items": ['
    : 'apiVersion: v1\nkind: List\nitems:';
  for (const object of items) {
    const item: unknown = JSON.parse(sortedJson(object));
    if (format === 'json') yield (empty ? '' : ',') + `\n${JSON.stringify(item, null, 2)}`.replaceAll('\n', '\n    ');
    else yield (empty ? '\n' : '') + toYaml([item]);
    empty = false;
  }
  if (format === 'json') yield '\n  ]\n}\n';
  else if (empty) yield ' []\n';
}
