/** The output of one run of a container. */
export interface LogLine {
  time: number;
  /** With its newline, unless it is the last line and had none. */
  text: string;
}

const KEPT_CHARACTERS = 4_000_000;
const LONGEST_LINE = 64_000;

export class ContainerLog {
  lines: LogLine[] = [];
  ended = false;
  /** Each is told of every new line, and then of the end, with no line. */
  readonly followers = new Set<(line?: LogLine) => void>();
  private size = 0;
  private partial = '';

  write(chunk: string): void {
    if (this.ended) return;
    const lines = (this.partial + chunk).split('\n');
    this.partial = lines.pop() ?? '';
    for (const line of lines) this.add(`${line}\n`);
    if (this.partial.length > LONGEST_LINE) this.flush();
  }

  end(): void {
    this.flush();
    this.ended = true;
    for (const follower of this.followers) follower();
    this.followers.clear();
  }

  private flush(): void {
    if (this.partial) this.add(this.partial);
    this.partial = '';
  }

  private add(text: string): void {
    const line = { time: Date.now(), text };
    this.lines.push(line);
    for (const follower of this.followers) follower(line);
    this.size += text.length;
    if (this.size <= KEPT_CHARACTERS) return;
    // As when a kubelet rotates a log, the older part is lost.
    this.lines = this.lines.slice(Math.ceil(this.lines.length / 2));
    this.size = this.lines.reduce((sum, kept) => sum + kept.text.length, 0);
  }
}
