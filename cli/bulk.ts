/** Acting on several JobSets. As in kubectl, one's error does not keep the rest from their turn. */
import { Option } from 'commander';
import type { JobSet, JobSetHandle } from '../client/index.js';
import { CommandError, Exit, reportError } from './errors.js';
import { notEmpty } from './flags.js';
import { nameOf, type Session } from './session.js';
import { note, print } from './terminal.js';

export interface SelectorFlag {
  selector?: string;
}

export function selectorOption(): Option {
  const option = new Option('-l, --selector <labels>', 'those with these labels, such as team=vision,tier!=test');
  return option.argParser((text) => notEmpty(text.trim()));
}

/** Before anything is connected. `file` is given by a command that also takes -f. */
export function requireOneWay(names: string[], { selector }: SelectorFlag, file?: boolean): void {
  if ([names.length > 0, selector !== undefined, file].filter(Boolean).length === 1) return;
  throw new CommandError(`give either the names of JobSets or ${file === undefined ? '-l' : '-f or -l'}`, Exit.usage);
}

/** `wanted` narrows what a selector finds. */
export async function handlesOf(
  { client, signal }: Session,
  names: string[],
  { selector }: SelectorFlag,
  wanted: (jobSet: JobSet) => boolean = () => true,
): Promise<JobSetHandle[]> {
  const found = new Set(names.map(nameOf));
  if (selector !== undefined) {
    for await (const jobSet of client.list({ labelSelector: selector, signal })) {
      if (wanted(jobSet)) found.add(jobSet.metadata.name);
    }
    if (found.size === 0) note(`No JobSets found in namespace ${client.namespace}.`);
  }
  return [...found].map((name) => client.handle(name));
}

/** Errors that are about one JobSet, and so no reason to pass over the others. */
const OWN_ERRORS = /^(JobSet(NotFound|NotAllowed|Invalid|Failed|Deleted|Timeout)?|Command)Error$/;

/** Prints the error and gives its exit code, unless it is one that ends the whole command. */
function reportOwn(error: unknown): number {
  if (!(error instanceof Error && OWN_ERRORS.test(error.name) && error.message)) throw error;
  return reportError(error);
}

function exitWithFirst(codes: (number | void)[]): void {
  const code = codes.find((each) => each !== undefined);
  if (code) throw new CommandError('', code);
}

export async function forEach<T>(items: T[], act: (item: T) => Promise<void>): Promise<void> {
  const codes: (number | void)[] = [];
  for (const item of items) codes.push(await act(item).catch(reportOwn));
  exitWithFirst(codes);
}

/** All start at once, and so share one timeout. The lines that they give are printed in order, and errors at once. */
export async function forAll<T>(items: T[], start: (item: T) => Promise<string | undefined>): Promise<void> {
  const progress = new Progress(items.length, 'done');
  let turn: Promise<unknown> = Promise.resolve();
  const started = items.map((item) => {
    const outcome = start(item)
      .catch(reportOwn)
      .then((lineOrCode) => (progress.count(typeof lineOrCode === 'number'), lineOrCode));
    const told = Promise.all([outcome, turn]).then(([lineOrCode]) =>
      typeof lineOrCode === 'string' ? print(lineOrCode) : lineOrCode,
    );
    turn = told;
    return told;
  });
  exitWithFirst(await Promise.all(started).finally(() => progress.close()));
}

const PROGRESS_MS = 5000;
const PROGRESS_FROM = 10;

/** Says now and then how far long work has got. */
export class Progress {
  private done = 0;
  private errors = 0;
  private told?: number;
  private readonly timer?: NodeJS.Timeout;

  constructor(
    private readonly total: number,
    private readonly verb: string,
  ) {
    if (total >= PROGRESS_FROM) this.timer = setInterval(() => this.tell(), PROGRESS_MS).unref();
  }

  count(failed = false): void {
    this.done++;
    if (failed) this.errors++;
  }

  close(): void {
    clearInterval(this.timer);
    if (this.timer && this.errors > 0) this.tell();
  }

  private tell(): void {
    if (this.told === this.done) return;
    this.told = this.done;
    note(`${this.done} of ${this.total} ${this.verb}${this.errors > 0 ? `, ${this.errors} with an error` : ''}`);
  }
}
