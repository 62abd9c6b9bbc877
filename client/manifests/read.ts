/** Finding the JobSets in files, folders and standard input, as people have them. */
import { API_GROUP, BOOKKEEPING, LAST_APPLIED_ANNOTATION, TASK_QUEUE_LABEL } from '../../model/api/names.js';
import type { JobSetManifest, Problem } from '../../model/api/types.js';
import { isEmpty, isObject, type JsonObject, without, withoutNulls } from '../../model/json.js';
import { describeProblems, pathKeys, quote } from '../../model/validation/problems.js';
import { SERVER_FILLED_METADATA } from '../../model/validation/template-shapes.js';
import { validate } from '../../model/validation/validate.js';
import { ManifestError } from '../errors.js';
import { Budget } from './budget.js';
import { bytesOf, filesOf, titleOf, type Chunks } from './inputs.js';
import { parseDocuments } from './syntax.js';
import { decode } from './text.js';
import { ReadDocument } from './values.js';

export { ManifestError };

const MAX_LINES = 200;

export interface ReadJobSet {
  manifest: JobSetManifest;
  /** One `file:line:column path: message` line for each problem, also for those that a server found. */
  explain(this: void, problems: Problem[]): string[];
}

export interface Manifests {
  jobSets: ReadJobSet[];
  /** One sentence for each document of another kind. */
  skipped: string[];
  warnings: string[];
  /** The documents of other kinds. */
  others: JsonObject[];
}

type Findings = Manifests & { faults: string[] };

/** Gives at least one JobSet, all of them valid, or throws a `ManifestError` with every problem. `-` is `stdin`. */
export async function readManifests(sources: string[], stdin?: Chunks): Promise<Manifests> {
  const found: Findings = { jobSets: [], skipped: [], warnings: [], others: [], faults: [] };
  const budget = new Budget();
  const keepFaults = (error: unknown): never[] => {
    if (!(error instanceof ManifestError)) throw error;
    found.faults.push(...error.lines);
    return [];
  };
  const files: string[] = [];
  for (const source of sources) files.push(...(await filesOf(source).catch(keepFaults)));

  for (const file of new Set(files)) {
    if (budget.isSpent) break;
    try {
      const text = decode(titleOf(file), await bytesOf(file, stdin, budget));
      for (const tree of parseDocuments(text, budget)) collectDocument(new ReadDocument(text, tree, budget), found);
    } catch (error) {
      keepFaults(error);
    }
  }

  const { faults, ...manifests } = found;
  if (faults.length > 0) throw new ManifestError(shortened(faults));
  if (found.jobSets.length > 0) return { ...manifests, warnings: shortened(found.warnings) };
  throw new ManifestError(shortened([`no JobSet in ${sources.map(titleOf).join(', ')}`, ...found.skipped]));
}

function shortened(lines: string[]): string[] {
  return lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES), 'further lines are left out'] : lines;
}

function collectDocument(document: ReadDocument, found: Findings): void {
  if (document.value === null) return;
  for (const [value, keys] of objectsIn(document.value, [])) {
    if (found.faults.length > MAX_LINES) return;
    const explain = (problems: Problem[]) =>
      problems.map((problem) => {
        const at = problem.message.startsWith('unknown ') ? 'key' : 'value';
        return `${document.locate([...keys, ...pathKeys(problem.path)], at)} ${describeProblems([problem])}`;
      });
    if (isObject(value) && !isMeantAsJobSet(value) && typeof value.kind === 'string') {
      const name = isObject(value.metadata) && value.metadata.name ? ` ${quote(value.metadata.name)}` : '';
      const kind = /^\w{1,63}$/.test(value.kind) ? value.kind : quote(value.kind);
      found.skipped.push(`${document.locate(keys)} skipped ${kind}${name}, which is not a JobSet`);
      found.others.push(value);
      continue;
    }
    found.faults.push(...document.faults);
    found.warnings.push(...document.warnings);
    document.faults.clear();
    document.warnings.clear();
    if (isObject(value) && isMeantAsJobSet(value)) {
      const manifest = withoutServerFields(value);
      found.faults.push(...explain(validate(manifest)));
      // Only now, so that a misspelled field is named even if it is null.
      found.jobSets.push({ manifest: withoutNulls(manifest) as unknown as JobSetManifest, explain });
    } else {
      const what = isObject(value) ? 'has no kind' : `is ${quote(value)}`;
      found.faults.push(`${document.locate(keys)} expected a Kubernetes object, but this ${what}`);
    }
  }
}

/** The value itself or, if it is a List, its items; each with the keys that lead to it. */
function* objectsIn(value: unknown, keys: string[]): Generator<[unknown, string[]], void, void> {
  const isList = isObject(value) && typeof value.kind === 'string' && value.kind.endsWith('List');
  if (!isList || !Array.isArray(value.items ?? [])) return yield [value, keys];
  const items = (value.items ?? []) as unknown[];
  for (const [index, item] of items.entries()) yield* objectsIn(item, [...keys, 'items', String(index)]);
}

/** Either sign is enough, so that a typo in the other is an error instead of a JobSet quietly skipped. */
function isMeantAsJobSet({ apiVersion, kind }: JsonObject): boolean {
  return (
    (typeof kind === 'string' && kind.toLowerCase() === 'jobset') ||
    (typeof apiVersion === 'string' && apiVersion.startsWith(`${API_GROUP}/`))
  );
}

/** Makes the output of `kubectl get` a manifest again. */
function withoutServerFields(object: JsonObject): JsonObject {
  const manifest = without(object, ['status']);
  if (!isObject(manifest.metadata)) return manifest;
  const metadata = without(manifest.metadata, SERVER_FILLED_METADATA);
  const ours = { annotations: [LAST_APPLIED_ANNOTATION, ...BOOKKEEPING], labels: [TASK_QUEUE_LABEL] };
  for (const [field, keys] of Object.entries(ours)) {
    if (!isObject(metadata[field])) continue;
    metadata[field] = without(withoutNulls(metadata[field]), keys);
    if (isEmpty(metadata[field])) delete metadata[field];
  }
  return { ...manifest, metadata };
}
