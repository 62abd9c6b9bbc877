/** Judges promises 1 to 11 from the API server's event stream. See docs/promises.md. */
import type { Change } from '../stream.js';
import { barrier } from './barrier.js';
import { blame } from './blame.js';
import { completion } from './completion.js';
import { deletion } from './deletion.js';
import { finalizers } from './finalizers.js';
import { health } from './health.js';
import { inPlace } from './in-place.js';
import { outcomes } from './outcomes.js';
import { ownership } from './ownership.js';
import { restarts } from './restarts.js';
import { resume } from './resume.js';
import { silence } from './silence.js';
import { type Context, World } from './world.js';

export interface Breach {
  promise: number;
  message: string;
  /** The change that broke it. Absent for what is still owed at the end of the stream. */
  version?: number;
}

// The first three mark strays, which the others leave out.
const RULES = [
  deletion,
  barrier,
  outcomes,
  finalizers,
  resume,
  restarts,
  ownership,
  silence,
  health,
  inPlace,
  completion,
  blame,
];

export function checkPromises(changes: Change[], context: Context = {}): Breach[] {
  const world = new World(context);
  const breaches: Breach[] = [];
  for (const change of changes) {
    const life = world.apply(change);
    for (const rule of RULES) {
      for (const message of rule.onChange?.(world, life, change) ?? []) {
        breaches.push({ promise: rule.promise, message, version: change.version });
      }
    }
  }
  for (const rule of RULES) {
    for (const message of rule.atRest?.(world) ?? []) breaches.push({ promise: rule.promise, message });
  }
  return breaches;
}
