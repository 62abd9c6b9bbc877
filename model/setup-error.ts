/** Something in Temporal, the cluster or this machine stands in the way. The message says how to mend it. */
export class SetupError extends Error {
  override name = 'SetupError';
}
