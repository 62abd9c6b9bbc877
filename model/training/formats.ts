/** Reads the step and the loss from what trainers print. A line that may be about something else gives nothing. */

/** `total` is the step at which training ends. A loss that is not finite is NaN. */
export type Reading = Readonly<{ step?: number; total?: number; loss?: number }>;

const LINE_LENGTH = 2000;
const COUNT = String.raw`\d{1,3}(?:,\d{3}){1,3}|\d{1,12}`;

/** A plain `step N`, and with it Megatron's `iteration`, torchtitan's `step:` and MaxText's `completed step:`. */
const STEP = new RegExp(
  String.raw`(?<![\w/.-])(?:global_|train[_/])?(?:step|iteration|iter)['"]? {0,12}[ :=#\[] {0,12}\[?(${COUNT})(?!\w|\.\d|%)(?: {0,12}(?:/|of) {0,12}(${COUNT}))?`,
  'i',
);
const LOSS =
  /(?<!\w|(?:val|valid|validation|eval|test|best|min|aux|z|balancing)[ /])(?:train[_/]|training_|total_)?loss(?:_step)?['"]? {0,12}[ :=] {0,12}(?:['"]|tensor\()?([-+]?(?:nan|inf(?:inity)?|\d+(?:\.\d*)?(?:e[-+]?\d+)?))(?!\w)/gi;

/** Any other word before `loss` names a part of it. */
const PART = /\b(?!(?:total|lm|train|training|avg|mean) )[a-z]+ $/i;

/** Before a step or a loss, these say that it is not the one that training has come to. */
const NOT_TRAINING =
  /\b(?:eval|evaluat\w+|val|valid|validat\w+|test|testing|sav(?:e|ed|ing)|resum\w+|restor\w+|load(?:ed|ing)|best)\b(?![./])|\b(?:at|from|to|until|after|every|per|max|start|stop|end|last|final|warmup) +$/i;
/** Such as `Step 2/3: download the data`. */
const HEADING = /\bS(?:tep|TEP) \d+(?:\/\d+)? ?[:.-] \D*$/;

const LIGHTNING_BAR = /^Epoch (\d{1,6}): [^|]{0,8}\|[^|]{0,200}\| (\d{1,12})\/(\d{1,12}|\?) \[/;
/** That of Hugging Face's Trainer has no title. Nor have many others. */
const UNTITLED_BAR = /^ {0,2}\d{1,3}%\|[^|]{0,200}\| (\d{1,12})\/(\d{1,12}) \[/;
const TRAINER_LOG = /\{'loss': /;
/** The Trainer prints a loss of NaN as 0. */
const HIDDEN_NAN = /\{'loss': '?0(?:\.0)?'?, 'grad_norm': '?nan/;
/** A bar that is drawn below another moves the cursor back up. */
const CURSOR_UP = '\u001b[A';

const countOf = (text: string | undefined): number | undefined =>
  text && /^\d[\d,]{0,15}$/.test(text) ? Number(text.replaceAll(',', '')) : undefined;

function lossOf(text: string | undefined): number | undefined {
  if (/^[-+]?(nan|inf|infinity)$/i.test(text ?? '')) return NaN;
  return text?.trim() && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

/** Of several, the one that is named as the whole, or else any that is finite: a part may be NaN in a healthy run. */
function lossIn(line: string): RegExpExecArray | undefined {
  const all = [...line.matchAll(LOSS)];
  const isWhole = ({ index }: RegExpExecArray): boolean => !PART.test(line.slice(Math.max(0, index - 20), index));
  return all.find(isWhole) ?? all.find(([, value]) => Number.isFinite(lossOf(value))) ?? all[0];
}

/** For a line that `progress-pattern` matches, with what its groups caught. */
export function readMatch(line: string, groups: Readonly<{ step?: string; loss?: string }>): Reading {
  const known = readPlain(line.slice(0, LINE_LENGTH));
  const step = 'step' in groups ? { step: countOf(groups.step) } : known;
  return { ...step, loss: 'loss' in groups ? lossOf(groups.loss) : known?.loss };
}

function readPlain(line: string): Reading | undefined {
  const [step, loss] = [STEP.exec(line), lossIn(line)];
  if ((!step && !loss) || HEADING.test(line) || (!step && /skip/i.test(line))) return undefined;
  if (NOT_TRAINING.test(line.slice(0, (step ?? loss)?.index))) return undefined;
  return { step: countOf(step?.[1]), total: countOf(step?.[2]), loss: lossOf(loss?.[1]) };
}

/** Reads the lines of one process, in their order. Each state of a progress bar is a line. */
export class KnownFormats {
  /** The latest untitled bar, which is the Trainer's if a loss of the Trainer's comes before its next state. */
  private bar?: { total: number; first: number };
  private hasTrainerLog = false;
  /** This process has shown the Trainer's bar, so any other is an evaluation's. */
  private hasTrainerBar = false;
  private batchesPerEpoch?: number;

  /** `trainerTotal` is that of the Trainer's bar, if an earlier reader has learned it. */
  constructor(private trainerTotal?: number) {}

  /** `shown` is `line` without its escape codes. */
  read(line: string, shown: string): Reading[] {
    const text = shown.slice(0, LINE_LENGTH);
    const untitled = UNTITLED_BAR.exec(text);
    const steps = untitled && !line.includes(CURSOR_UP) ? this.readBar(Number(untitled[1]), Number(untitled[2])) : [];
    if (TRAINER_LOG.test(text)) {
      this.hasTrainerLog = true;
      return [...steps, { loss: HIDDEN_NAN.test(text) ? NaN : lossOf(lossIn(text)?.[1]) }];
    }
    // The Trainer's last line has the mean of all losses.
    if (untitled ?? text.includes("{'train_runtime'")) return steps;
    const epoch = LIGHTNING_BAR.exec(text);
    if (!epoch) return [readPlain(text) ?? []].flat();
    this.batchesPerEpoch ??= countOf(epoch[3]);
    const step = Number(epoch[1]) * (this.batchesPerEpoch ?? 0) + Number(epoch[2]);
    return epoch[2] === '0' ? [] : [{ step, loss: lossOf(lossIn(text)?.[1]) }];
  }

  private readBar(step: number, total: number): Reading[] {
    if (step === 0) return [];
    this.hasTrainerBar ||= total === this.trainerTotal;
    if (total === this.trainerTotal) return [{ step, total }];
    if (this.bar?.total !== total) this.bar = { total, first: step };
    if (!this.hasTrainerLog || this.hasTrainerBar) return [];
    [this.trainerTotal, this.hasTrainerBar] = [total, true];
    return [this.bar.first, step].map((each) => ({ step: each, total }));
  }
}
