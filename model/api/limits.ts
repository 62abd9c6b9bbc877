/** The stated limits on one JobSet. deploy/crd.yaml repeats those that a schema can hold. */

/** As JSON. Temporal warns of larger payloads, and a workflow task may carry the spec several times. */
export const MAX_BYTES = 512 * 1024;
export const MAX_DEPTH = 64;
export const MAX_JOBS = 20_000;

/** A workflow task compiles all patterns of a JobSet, and `a{1000}` alone makes a thousand instructions. */
export const MAX_PATTERN_LENGTH = 4096;
export const MAX_PATTERN_INSTRUCTIONS = 100_000;

/** The API server accepts the CRD's rules only over lists of bounded length. */
export const MAX_ROLES = 1000;
export const MAX_RULES = 100;

/** Status holds a counter for each Job that can restart alone. */
export const MAX_REPLICAS_FOR_RESTART_JOB = 1024;

/** Kubernetes' own. */
export const MAX_INDEXED_PARALLELISM = 100_000;
export const MAX_INT32 = 2 ** 31 - 1;
export const MAX_LABEL_LENGTH = 63;

/** Of each role, the report has the termination messages of about so many pods. */
export const RANKS_WITH_RESULTS = 8;
