/** The manual's tables of what the code declares. Each stands between `<!-- generated: NAME -->` and `<!-- end -->`. */
import { type Command, Help, type Option } from 'commander';
import { format, resolveConfig } from 'prettier';
import { PREFIX } from '../../model/api/names.js';
import { readWarningRules } from '../../model/api/node-warnings.js';
import { formatOptions, OPTION_NAMES, readOptions } from '../../model/api/options.js';
import { createMetrics } from '../../worker/metrics.js';
import { commandLine, commandsOf, inRepository, PAGES, textOf } from '../support/manual.js';

const help = new Help();
const code = (text: string) => `\`${text}\``;
const isShared = (flag: Option) => flag.helpGroupHeading === 'Connection:' || flag.long === '--namespace';

function flagRow(flag: Option) {
  // The manual says once how a flag's variable is named.
  const text = help.optionDescription(Object.assign(flag, { envVar: undefined }));
  return [code(flag.flags), text.replaceAll('"', '').replace(/, (default|preset):/, '; $1:')];
}

function commandRows(command: Command) {
  const names = [command.parent!.parent && command.parent!.name(), help.subcommandTerm(command)];
  const usage = names.filter(Boolean).join(' ').replace(' [options]', '');
  const flags = command.options.filter((flag) => !flag.hidden && !isShared(flag));
  return [[`**${code(`jobset ${usage}`)}**`, `**${command.description()}**`], ...flags.map(flagRow)];
}

function optionRows() {
  const source = textOf('model/api/options.ts');
  const implied = formatOptions(readOptions({ [`${PREFIX}unattended`]: 'true' }).options).map((set) => set.split('='));
  return OPTION_NAMES.map((name) => {
    const key = name.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    const meaning = new RegExp(`/\\*\\* (.*)\\. \\*/\\n  ${key}:`).exec(source)?.[1];
    if (!meaning) throw new Error(`give the option ${key} a comment of one line in model/api/options.ts`);
    const value = name === 'unattended' ? undefined : implied.find(([each]) => each === name)?.[1];
    const reason = new RegExp(`^  ${key}: .* // (.*)`, 'm').exec(source)?.[1];
    return [code(name), meaning, [value && code(value), reason].filter(Boolean).join(': ')];
  });
}

function warningRows() {
  const rules = (readWarningRules('on') as string[]).map((rule) => rule.split(':'));
  const signs = (kind: string) => rules.flatMap(([each, sign]) => (each === kind ? code(sign!) : []));
  return ['condition', 'taint', 'label'].map((kind) => [code(`${kind}:`), signs(kind).join(', ')]);
}

function metricRows() {
  const rows: string[][] = [];
  const declare = (name: string, ...rest: string[]) => rows.push([code(name), rest.at(-1)!]);
  createMetrics({ createCounter: declare, createGauge: declare, createHistogram: declare } as any);
  return rows;
}

export const GENERATED_PAGES = PAGES.filter((page) => textOf(page).includes('<!-- generated: '));

/** The page with its tables up to date. */
export async function generatedPage(page: string) {
  const commands = commandsOf(await commandLine());
  const tables = {
    commands: [['Command or flag', 'Meaning'], ...commands.flatMap(commandRows)],
    connection: [['Flag', 'Meaning'], ...commands[0]!.options.filter(isShared).map(flagRow)],
    options: [['Option', 'Meaning', 'Under `unattended`'], ...optionRows()],
    warnings: [['Kind', 'Built in'], ...warningRows()],
    metrics: [['Metric', 'Meaning'], ...metricRows()],
  };
  const text = textOf(page).replace(/(<!-- generated: (\w+) -->)[^]*?(<!-- end -->)/g, (_, start, name, end) => {
    const [head, ...rows] = tables[name] as string[][];
    const lines = [head!, head!.map(() => '-'), ...rows].map((row) => row.map((cell) => cell.replaceAll('|', '\\|')));
    return [start, '', ...lines.map((cells) => `| ${cells.join(' | ')} |`), '', end].join('\n');
  });
  return format(text, { ...(await resolveConfig(inRepository(page))), parser: 'markdown' });
}
