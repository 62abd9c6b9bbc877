/** A sign that a Job has failed although Kubernetes does not say so. Each `reason` has a detector. */
import * as v from 'valibot';
import { AMOUNT, CAUSE, type Infer, TEXT } from '../schemas.js';
import { JOB_REF } from '../state/job-view.js';
import { SICKNESS } from '../training/sickness.js';

/** `job` is the UID of the Job to fail. It has been so for `forMs`, from `since` on, which stays the same while it lasts. */
const COMMON = { job: TEXT, forMs: AMOUNT, since: AMOUNT };

/** `head` is how its log began. Another beginning means that the log was rotated, and lines were lost. */
const READ_LOG = v.object({ pod: TEXT, container: TEXT, head: v.optional(TEXT) });

const SYMPTOM = v.variant('reason', [
  v.object({ reason: v.literal('StartupTimeout'), ...COMMON, position: JOB_REF }),
  v.object({
    reason: v.literal('NoProgress'),
    ...COMMON,
    pod: TEXT,
    logs: v.array(READ_LOG),
    /** How many more logs were read than are listed. */
    more: v.optional(AMOUNT),
    inPlaceAttempt: v.optional(AMOUNT),
  }),
  v.object({ reason: v.literal('NodeLost'), ...COMMON, pod: TEXT, node: TEXT }),
  // `others` are the other nodes of the attempt that warn.
  v.object({ reason: v.literal('NodeWarning'), ...COMMON, pod: TEXT, node: TEXT, sign: TEXT, others: v.array(TEXT) }),
]);

/** What the watcher concludes of a JobSet. `paused` is why a symptom would go unnoticed, and `progressed` is for the ledger. */
export const HEALTH = v.object({
  ...SICKNESS.entries,
  symptom: v.optional(SYMPTOM),
  paused: v.optional(CAUSE),
  progressed: v.optional(TEXT),
  /** The UIDs of the Jobs whose programs have all exited with 0, and that only proxies keep running. */
  finished: v.optional(v.array(TEXT)),
});

export type ReadLog = Infer<typeof READ_LOG>;
export type Health = Infer<typeof HEALTH>;
export type Symptom = Infer<typeof SYMPTOM>;
export type Reason = Symptom['reason'];

/** The reasons for which a Job fails in the workflow alone. */
export const OWN_REASONS: readonly string[] = [
  ...SYMPTOM.options.map(({ entries }) => entries.reason.literal),
  'Disrupted',
];

export type SymptomOf<R extends Reason> = Extract<Symptom, { reason: R }>;
