/** The limits on all that is read at once. Together they keep the reader well within a heap of 512 MiB. */

export const MAX_INPUT_BYTES = 4 * 1024 * 1024;
export const MAX_TOKENS = 1_000_000;
export const MAX_ALIASED_VALUES = 1_000_000;

/** Above the limit for a JobSet, since a List or a CRD beside it may nest deeper. */
export const MAX_NESTING = 200;

/** What is left of each limit. */
export class Budget {
  bytes = MAX_INPUT_BYTES;
  tokens = MAX_TOKENS;
  aliasedValues = MAX_ALIASED_VALUES;

  get isSpent(): boolean {
    return Math.min(this.bytes, this.tokens, this.aliasedValues) < 0;
  }
}
