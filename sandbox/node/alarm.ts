const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits for a moment that may move while one waits, as when an annotation is edited. */
export class Alarm {
  private readonly sleepers = new Set<() => void>();

  /** `moment` gives a time, `true` for now, or `false` for not as things stand. It is asked again at each `ring`. */
  async until(moment: () => number | boolean): Promise<void> {
    for (;;) {
      const due = moment();
      const remaining = due === false ? Infinity : due === true ? 0 : due - Date.now();
      if (remaining <= 0) return;
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          this.sleepers.delete(wake);
          resolve();
        };
        const timer = remaining === Infinity ? undefined : setTimeout(wake, Math.min(remaining, LONGEST_TIMER_MS));
        this.sleepers.add(wake);
      });
    }
  }

  ring(): void {
    for (const wake of this.sleepers) wake();
  }
}
