/** Everything that can be found wrong with a JobSet without asking a server. Both doors use it. */
import { withDefaults } from './defaults.js';
import { isObject } from './json.js';
import { kueueProblems } from './kueue.js';
import { readOptions } from './options.js';
import { firstProblems, quote } from './problems.js';
import type { JobSetManifest, Problem } from './types.js';
import { manifestShape } from './validation/manifest-shape.js';
import { nameOf, nameProblems, topologyProblems } from './validation/name-rules.js';
import { patternProblems } from './validation/pattern-rules.js';
import { sizeProblem } from './validation/size.js';
import { specProblems } from './validation/spec-rules.js';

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
    readOptions(metadata.annotations).problems,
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
