import { createHash } from 'node:crypto';

/** The same seed gives the same draws. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string | number) {}

  /** From 0 up to, but not including, 1. */
  next() {
    return createHash('sha256').update(`${this.seed}/${this.draws++}`).digest().readUInt32BE() / 2 ** 32;
  }

  chance(probability: number) {
    return this.next() < probability;
  }

  /** Both ends are included. */
  between(least: number, most: number) {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.between(0, choices.length - 1)]!;
  }

  /** Picks a key, with odds in proportion to its value. */
  weighted<Key extends string>(weights: Record<Key, number>) {
    return this.pick(Object.entries<number>(weights).flatMap(([key, weight]) => Array<Key>(weight).fill(key as Key)));
  }
}
