/** The manifests that `-f` names, with their problems told by file, line and column. */
import { defaultNamespace } from '../client/access.js';
import { invalid, JobSetInvalidError } from '../client/errors.js';
import { type ReadJobSet, readManifests } from '../client/manifests/read.js';
import { type NamedManifest, place, type Placement, prepare, prepareSchedule } from '../client/prepare.js';
import type { JobSetName } from '../model/api/types.js';
import { withAgent } from '../model/render/agent.js';
import { CommandError, Exit } from './errors.js';
import type { AgentFlags, NamespaceFlag } from './flags.js';
import { note } from './terminal.js';

type Located = Pick<ReadJobSet, 'explain'>;

export interface Input extends Located {
  manifest: NamedManifest;
  /** What the cluster would be asked to create: for a schedule, one of its runs. */
  sample: NamedManifest;
}

export async function readJobSets(sources: string[], agent: AgentFlags = {}): Promise<ReadJobSet[]> {
  const { jobSets, skipped, warnings } = await readManifests(sources);
  for (const line of [...skipped, ...warnings]) note(line);
  return withAgents(jobSets, agent);
}

export async function withAgents(
  jobSets: ReadJobSet[],
  { agent: image, inPlace = true }: AgentFlags,
): Promise<ReadJobSet[]> {
  if (image === undefined && !inPlace) throw new CommandError('--no-in-place goes with --agent', Exit.usage);
  if (image === undefined) return jobSets;
  return checkAll(jobSets, (read) => {
    const { manifest, problems } = withAgent(read.manifest, { image, inPlace });
    if (problems.length > 0) throw new JobSetInvalidError(problems);
    return { ...read, manifest };
  });
}

/** Names and checks them all. */
export function inputsOf(jobSets: ReadJobSet[], placement: Placement, scheduled: boolean): Promise<Input[]> {
  const names = new Set<string>();
  return checkAll(jobSets, (read) => {
    const ready = scheduled ? prepareSchedule(read.manifest, placement) : undefined;
    const manifest = ready?.manifest ?? prepare(read.manifest, placement);
    const name = `${manifest.metadata.namespace}/${manifest.metadata.name}`;
    if (names.has(name)) throw invalid(`${name} is given twice`, 'metadata.name');
    names.add(name);
    return { manifest, sample: ready?.sample ?? manifest, explain: read.explain };
  });
}

/** Reads only the names, so that a manifest which could not be applied can still say what to delete. */
export async function readNames(sources: string[], flags: NamespaceFlag): Promise<JobSetName[]> {
  const placement = placementOf(flags);
  return checkAll(await readJobSets(sources), ({ manifest }) => {
    const { name, namespace } = place(manifest, placement).metadata;
    if (name && namespace) return { name, namespace };
    throw invalid('is needed to tell which JobSet is meant; `jobset get` lists the generated names', 'metadata.name');
  });
}

export function placementOf(flags: NamespaceFlag): Placement {
  return { namespace: flags.namespace, defaultNamespace: defaultNamespace(flags) };
}

/** Runs `check` on each, and throws the problems of all together. */
export async function checkAll<T extends Located, R>(inputs: T[], check: (input: T) => R | Promise<R>): Promise<R[]> {
  const lines: string[][] = [];
  const results = await Promise.all(
    inputs.map(async (input, i) => {
      try {
        return await check(input);
      } catch (error) {
        if (!(error instanceof JobSetInvalidError)) throw error;
        return void (lines[i] = input.explain(error.problems));
      }
    }),
  );
  if (lines.length > 0) throw new CommandError(lines.flat().join('\n'), Exit.usage);
  return results as R[];
}

export async function explained<R>(input: Located, call: Promise<R>): Promise<R> {
  const [result] = await checkAll([input], () => call);
  return result as R;
}
