/** Shows on standard error how JobSets are getting on. */
import type { JobSetReport } from '../model/api/report.js';
import { block, newFailures, summary } from './format/progress.js';
import { colorsFor, isTerminal, printable } from './terminal.js';

export class ProgressView {
  private readonly stream = process.stderr;
  private readonly live = isTerminal(this.stream);
  private readonly reports = new Map<string, JobSetReport>();
  private readonly startedAt = performance.now();
  private readonly clock = this.live ? setInterval(() => this.draw([]), 1000) : undefined;
  private height = 0;

  show(report: JobSetReport): void {
    const before = this.reports.get(report.uid);
    this.reports.set(report.uid, report);
    const changed = !this.live && (!before || summary(before) !== summary(report));
    this.draw([...newFailures(before, report), ...(changed ? [summary(report)] : [])]);
  }

  note(line: string): void {
    this.draw([printable(line)]);
  }

  /** Leaves the last picture standing. */
  close(): void {
    clearInterval(this.clock);
  }

  /** Writes lines that stay, and below them the block that is replaced the next time. */
  private draw(lasting: string[]): void {
    const blocks = this.live ? this.blocks() : [];
    const erase = this.height > 0 ? `\r\x1b[${this.height}A\x1b[J` : '';
    this.stream.write(erase + [...lasting, ...blocks].map((line) => `${line}\n`).join(''));
    this.height = blocks.length;
  }

  private blocks(): string[] {
    const elapsed = performance.now() - this.startedAt;
    const width = (this.stream.columns || 80) - 1;
    const lines = [...this.reports.values()].flatMap((report) => block(report, elapsed, colorsFor(this.stream), width));
    // The cursor cannot go back to what has scrolled off the screen.
    const room = Math.max(2, (this.stream.rows || 24) - 1);
    return lines.length > room ? [...lines.slice(0, room - 1), `and ${lines.length - room + 1} more lines`] : lines;
  }
}
