/** Tells when JobSets are starting faster than the workers get to them. */
import type { Cache } from './cache.js';

/** The longest that a start is waited for, and that anything gives way to starts. */
export const BURST_MS = 10_000;
const FEW = 4;

export class StartBurst {
  /** When each workflow was started, oldest first. */
  private readonly starts = new Map<string, number>();
  private on = false;

  constructor(private readonly cache: Cache) {}

  add(uid: string): void {
    this.dropSettled();
    this.starts.set(uid, performance.now());
    this.on ||= this.starts.size > FEW;
  }

  /** From when more than a few JobSets have neither a Job nor a status, until none is left. */
  isOn(): boolean {
    this.dropSettled();
    return this.on;
  }

  private dropSettled(): void {
    for (const [uid, at] of this.starts) {
      const untouched = this.cache.jobSets.get(uid)?.view.revision === 0 && this.cache.jobCount(uid) === 0;
      if (untouched && performance.now() - at < BURST_MS) return;
      this.starts.delete(uid);
    }
    this.on = false;
  }
}
