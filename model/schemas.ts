/** The parts from which the schemas of data from outside are made. */
import * as v from 'valibot';
import type { Immutable } from './json.js';

export type Infer<Schema extends v.GenericSchema> = Immutable<v.InferOutput<Schema>>;

export const TEXT = v.string();
/** Counts, durations and times, all of which a `Date` must hold. */
export const AMOUNT = v.pipe(v.number(), v.minValue(0), v.ltValue(1e13));
export const FLAG = v.optional(v.literal(true));
export const VERSION = v.union([TEXT, v.number()]);
export const CAUSE = v.object({ reason: TEXT, message: TEXT });

export type Cause = Infer<typeof CAUSE>;
