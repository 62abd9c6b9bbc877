import { LONGEST_TIMER_MS } from '../model/duration.js';

/** Work that is due for a key at some time. Repeated calls fall into one, and a key's work never runs twice at once. */
export class WorkQueue<Item> {
  private readonly entries = new Map<string, { item: Item; dueAt: number; timer?: NodeJS.Timeout; running: boolean }>();

  constructor(
    private readonly work: (item: Item) => Promise<void>,
    private readonly failed: (error: Error, item: Item) => void,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => this.entries.forEach(({ timer }) => clearTimeout(timer)));
  }

  /** Runs the work in `delayMs`, unless it is due sooner, or no timer can wait so long. Work that fails is run again. */
  add(key: string, item: Item, delayMs = 0): void {
    const entry = this.entries.get(key) ?? { item, dueAt: Infinity, running: false };
    this.entries.set(key, entry);
    const dueAt = performance.now() + delayMs;
    if (dueAt >= entry.dueAt || this.signal.aborted) return;
    entry.dueAt = dueAt;
    if (entry.running) return;
    clearTimeout(entry.timer);
    entry.timer = setTimeout(() => void this.run(key), Math.min(delayMs, LONGEST_TIMER_MS));
  }

  private async run(key: string): Promise<void> {
    const entry = this.entries.get(key);
    if (!entry) return;
    Object.assign(entry, { dueAt: Infinity, running: true });
    try {
      await this.work(entry.item);
    } catch (error) {
      if (this.signal.aborted) return;
      this.failed(error as Error, entry.item);
      entry.dueAt = performance.now() + 1000;
    }
    this.entries.delete(key);
    if (entry.dueAt < Infinity) this.add(key, entry.item, Math.max(0, entry.dueAt - performance.now()));
  }
}
