/** Makes a manifest ready to send. Needs no server. */
import type { JobSetManifest, JobSetName } from '../model/api/types.js';
import { isObject, withoutNulls } from '../model/json.js';
import { quote } from '../model/validation/problems.js';
import { validate } from '../model/validation/validate.js';
import { generatedName, SCHEDULED_SUFFIX_LENGTH } from '../workflows/messages.js';
import { invalid, JobSetInvalidError } from './errors.js';

export type NamedManifest = JobSetManifest & { metadata: JobSetName };

export interface Placement {
  /** Asked for in so many words, so the manifest may not name another. */
  namespace?: string;
  /** For a manifest that names none. */
  defaultNamespace: string;
}

/** Gives it a name and a namespace, and checks it. */
export function prepare(manifest: JobSetManifest, placement: Placement): NamedManifest {
  const placed = place(manifest, placement);
  const { name, generateName } = placed.metadata;
  return checked(!name && typeof generateName === 'string' ? named(placed, generatedName(generateName)) : placed);
}

/** `manifest` bears the Schedule's name; `sample` is named as one of its runs would be. */
export function prepareSchedule(
  manifest: JobSetManifest,
  placement: Placement,
): { manifest: NamedManifest; sample: NamedManifest } {
  const placed = place(manifest, placement);
  const { name, generateName } = placed.metadata;
  const stem = !name && typeof generateName === 'string' ? named(placed, generateName.replace(/-+$/, '')) : placed;
  const valid = checked(stem);
  const sample = named(valid, generatedName(`${valid.metadata.name}-`, SCHEDULED_SUFFIX_LENGTH - 1));
  const remark = ` (each scheduled run adds ${SCHEDULED_SUFFIX_LENGTH} characters to the name)`;
  return { manifest: valid, sample: checked(sample, remark) };
}

export function place(manifest: JobSetManifest, { namespace, defaultNamespace }: Placement): JobSetManifest {
  if (!isObject(manifest) || !isObject(manifest.metadata)) return checked(manifest);
  const own = (manifest as JobSetManifest).metadata.namespace;
  if (own && namespace !== undefined && own !== namespace) {
    const message = `is ${quote(own)}, but the namespace ${quote(namespace)} was asked for; leave out one of them`;
    throw invalid(message, 'metadata.namespace');
  }
  return { ...manifest, metadata: { ...manifest.metadata, namespace: own || (namespace ?? defaultNamespace) } };
}

function named(manifest: JobSetManifest, name: string): JobSetManifest {
  return { ...manifest, metadata: { ...manifest.metadata, name } };
}

function checked(manifest: JobSetManifest, remark = ''): NamedManifest {
  const problems = validate(manifest).map(({ path, message }) => ({ path, message: message + remark }));
  if (problems.length > 0) throw new JobSetInvalidError(problems);
  return withoutNulls(JSON.parse(JSON.stringify(manifest)) as NamedManifest);
}
