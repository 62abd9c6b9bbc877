/** One restore of etcd, under several histories at once. Each waits for the others at the backup and at the restore. */
import type { Stream } from '../support/stream.js';

type BackUp = () => Promise<() => Promise<void>>;

/** Runs `act` once all have come. */
class Meeting {
  private arrive!: () => void;
  readonly over: Promise<void>;

  constructor(
    private readonly awaited: Set<number>,
    act: () => Promise<unknown>,
  ) {
    this.over = new Promise<void>((resolve) => (this.arrive = resolve)).then(act).then();
  }

  attend(seed: number) {
    if (this.awaited.delete(seed) && this.awaited.size === 0) this.arrive();
    return this.over;
  }
}

export class Restore {
  /** Those that have to go back with the cluster. */
  readonly streams = new Set<Stream>();
  readonly backup: Meeting;
  readonly restore: Meeting;

  /** `calm` resolves once nothing else is under way. `before` is done while all wait for the backup. */
  constructor(seeds: number[], backUp: BackUp, calm: () => Promise<unknown>, before: () => Promise<unknown>) {
    let marks: Awaited<ReturnType<Stream['mark']>>[];
    let restore: () => Promise<void>;
    this.backup = new Meeting(new Set(seeds), async () => {
      await calm();
      await before();
      marks = await Promise.all([...this.streams].map((stream) => stream.mark()));
      restore = await backUp();
    });
    this.restore = new Meeting(new Set(seeds), async () => {
      await this.backup.over;
      await calm();
      for (const { pause } of marks) pause();
      await restore();
      await Promise.all(marks.map(({ rewind }) => rewind()));
    });
  }

  /** For a history that has failed, so that the others do not wait for it. */
  leave(seed: number) {
    return Promise.all([this.backup.attend(seed), this.restore.attend(seed)]);
  }
}
