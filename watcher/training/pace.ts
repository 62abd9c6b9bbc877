/** The time that steps have taken of late. Medians are used, so that a save or an evaluation changes nothing. */

type Interval = Readonly<{ steps: number; ms: number }>;
type Extent = Interval & Readonly<{ intervals: number }>;

/** What makes a rate a lasting one, and the least that gives a rate to compare with. */
const LASTING: Extent = { steps: 15, ms: 40_000, intervals: 3 };
const TELLING: Extent = { steps: 10, ms: 10_000, intervals: 3 };

/** A rate that has fallen by a quarter is 1.33, and measurements scatter. */
const SLOW = 1.24;
const RECOVERED = 1.1;

function covers(all: readonly Interval[], { steps, ms, intervals }: Extent): boolean {
  const sum = (key: keyof Interval): number => all.reduce((total, each) => total + each[key], 0);
  return all.length >= intervals && sum('steps') >= steps && sum('ms') >= ms;
}

export class Pace {
  private readonly window: Interval[] = [];

  add(interval: Interval): void {
    this.window.push(interval);
    while (covers(this.window.slice(1), LASTING)) this.window.shift();
  }

  /** The time of a step, which that share of the latest intervals beat. */
  quantile(share: number): number | undefined {
    const paces = this.window.map(({ steps, ms }) => ms / steps).sort((a, b) => a - b);
    return paces[Math.floor(share * (paces.length - 1))];
  }

  /** The best pace so far, and whether nearly all of the latest steps are well behind it. */
  judge(before: Readonly<{ usualPaceMs?: number; slow?: true }>): typeof before {
    const [median = Infinity, quickest = 0] = [this.quantile(0.5), this.quantile(0.1)];
    if (!covers(this.window, TELLING)) return { usualPaceMs: before.usualPaceMs, slow: before.slow };
    const usualPaceMs = Math.min(before.usualPaceMs ?? Infinity, median);
    const slow = before.slow
      ? median > RECOVERED * usualPaceMs
      : covers(this.window, LASTING) && quickest > SLOW * usualPaceMs;
    return { usualPaceMs, slow: slow || undefined };
  }
}
