/** The watcher's signal. Anyone can send a signal, so a workflow checks it against this schema. */
import * as v from 'valibot';
import { HEALTH } from '../detectors/symptom.js';
import { IN_PLACE_NEWS } from '../pods/in-place.js';
import { PODS_NEWS } from '../pods/waits.js';
import { FLAG, type Infer, TEXT, VERSION } from '../schemas.js';
import { WITNESS } from '../verdict/witness.js';
import { JOB_REF, JOB_VIEW } from './job-view.js';
import { JOB_SET_VIEW } from './jobset-view.js';
import { SERIES } from '../training/series.js';

export const NEWS = v.object({
  uid: TEXT,
  /** Null if the object is gone. */
  jobSet: v.nullish(JOB_SET_VIEW),
  jobs: v.optional(v.array(JOB_VIEW)),
  /** Jobs that a live read did not find. */
  vanished: v.optional(v.array(JOB_REF)),
  /** From a watcher that may have missed events: the `censusOf` all the Jobs that it knows. */
  census: v.optional(TEXT),
  /** With a census: how far the watcher has followed the Jobs. */
  censusVersion: v.optional(VERSION),
  /** Why the watcher hears of no changes. The next census without it says that it does again. */
  watchFailure: v.optional(TEXT),
  /** The headless Service is missing. */
  noService: FLAG,
  /** The API server has just come back. */
  outage: FLAG,
  departures: v.optional(v.array(WITNESS)),
  series: v.optional(SERIES),
  /** The old pods that outlasted their grace period. */
  killed: v.optional(v.array(v.object({ attempt: v.number(), pod: TEXT, node: v.optional(TEXT) }))),
  /** Each of these three is null once there is nothing more to say. */
  pods: v.nullish(PODS_NEWS),
  health: v.nullish(HEALTH),
  inPlace: v.nullish(IN_PLACE_NEWS),
});

export type News = Infer<typeof NEWS>;
