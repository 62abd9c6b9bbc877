export interface Limits {
  /** Requests a second. A tenth of a second's worth may go at once. */
  rate: number;
  /** Requests in flight. */
  concurrency: number;
}

/** Keeps to a rate and a concurrency, and serves lanes in turn, so that a long queue in one delays no other. */
export class Gate {
  private readonly lanes = new Map<string, (() => void)[]>();
  private inFlight = 0;
  private tokens = 1;
  private refilledAt = 0;
  private timer?: NodeJS.Timeout;

  constructor(private readonly limits: Limits) {}

  async pass<T>(lane: string, work: () => Promise<T>): Promise<T> {
    await new Promise<void>((admit) => {
      const queue = this.lanes.get(lane);
      if (queue) queue.push(admit);
      else this.lanes.set(lane, [admit]);
      this.admit();
    });
    try {
      return await work();
    } finally {
      this.inFlight--;
      this.admit();
    }
  }

  /** Counts a request that is made from within another's turn. */
  charge(): void {
    this.tokens--;
  }

  private admit(): void {
    const { rate, concurrency } = this.limits;
    const now = performance.now();
    this.tokens = Math.min(Math.max(1, rate / 10), this.tokens + ((now - this.refilledAt) * rate) / 1000);
    this.refilledAt = now;
    for (const [lane, queue] of this.lanes) {
      if (this.inFlight >= concurrency) return;
      if (this.tokens < 1) {
        clearTimeout(this.timer);
        this.timer = setTimeout(() => this.admit(), ((1 - this.tokens) * 1000) / rate);
        return;
      }
      this.tokens--;
      this.inFlight++;
      queue.shift()?.();
      // Setting it again moves the lane to the end of the map, where this loop will come to it once more.
      this.lanes.delete(lane);
      if (queue.length > 0) this.lanes.set(lane, queue);
    }
  }
}
