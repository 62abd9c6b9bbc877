/** Everything that can be found wrong with a JobSet without asking a server. */
import { withDefaults } from '../api/defaults.js';
import { kueueProblems } from '../api/kueue.js';
import { readOptions } from '../api/options.js';
import type { JobSetManifest, Problem } from '../api/types.js';
import { isObject } from '../json.js';
import { manifestShape } from './manifest-shape.js';
import { nameOf, nameProblems, topologyProblems } from './name-rules.js';
import { patternProblems } from './pattern-rules.js';
import { firstProblems, quote } from './problems.js';
import { sizeProblem } from './size.js';
import { specProblems } from './spec-rules.js';

export function validate(manifest: unknown): Problem[] {
  return firstProblems(problemsOf(manifest));
}

function* problemsOf(manifest: unknown): Generator<Problem, void, void> {
  if (!isObject(manifest)) return yield { path: '', message: `a JobSet must be a mapping, not ${quote(manifest)}` };
  const oversize = sizeProblem(manifest);
  if (oversize) return yield oversize;

  const misshapen: Problem[] = [];
  const sound = manifestShape(manifest, '', misshapen) as Partial<JobSetManifest>;
  yield* misshapen;

  const { metadata = {} } = sound;
  const spec = withDefaults(sound.spec ?? {}, nameOf(metadata));
  const rules = [
    readOptions(metadata.annotations, {}, { roles: spec.replicatedJobs.map(({ name }) => name) }).problems,
    nameProblems(metadata, spec),
    topologyProblems(metadata, spec),
    specProblems(spec),
    patternProblems(spec),
    kueueProblems(metadata, spec),
  ];
  for (const problems of rules) {
    for (const problem of problems) if (!misshapen.some((cause) => followsFrom(cause, problem))) yield problem;
  }
}

/** The rules see a misshapen field as absent, so what they say about it would only mislead. */
function followsFrom({ path: cause }: Problem, { path }: Problem): boolean {
  if (path.startsWith('spec.coordinator.') && /\.(replicas|completions|completionMode)$/.test(cause)) return true;
  return path === cause || path.startsWith(`${cause}.`);
}
