/** Tells each step of a run as it happens, one line for each, with its time. */
import type { JobSetHandle, JobSetReport, LogLine } from '../../client/index.js';
import { briefCause } from '../../model/api/words.js';
import { summary } from '../format/progress.js';
import { paint } from '../format/words.js';
import { colorsFor, print, printable } from '../terminal.js';

export class Narrator {
  private readonly colors = colorsFor(process.stdout);
  private readonly startedAt = performance.now();

  async steps(handle: JobSetHandle, signal: AbortSignal): Promise<void> {
    const told = new Set<string>();
    let last = '';
    for await (const report of handle.watch({ signal })) {
      for (const line of failures(report)) if (!told.has(line) && told.add(line)) this.say(this.colors.red(line));
      const step = summary(report);
      if (step !== last) this.say(step.replace(report.state, (state) => paint(this.colors, state)));
      last = step;
    }
  }

  /** Gives all the lines, once the JobSet has ended. */
  async output(handle: JobSetHandle, kubeconfig: string, signal: AbortSignal): Promise<LogLine[]> {
    const lines: LogLine[] = [];
    for await (const line of handle.logs({ follow: true, kubeconfig, signal })) {
      lines.push(line);
      this.say(this.colors.dim(printable(`  ${line.role}-${line.index} | ${line.text}`)));
    }
    return lines;
  }

  private say(line: string): void {
    const seconds = ((performance.now() - this.startedAt) / 1000).toFixed(1);
    print(`${this.colors.dim(`${seconds.padStart(5)}s`)}  ${line}`);
  }
}

/** The pod behind a failure is looked up a moment later, so one without it is told only when the JobSet moves on. */
function failures({ name, attempts, restarts, terminalState }: JobSetReport): string[] {
  return attempts.flatMap(({ attempt, cause }) =>
    cause && (cause.pod || attempt < restarts || terminalState)
      ? [printable(`${name}: attempt ${attempt} failed: ${briefCause(cause)}`)]
      : [],
  );
}
