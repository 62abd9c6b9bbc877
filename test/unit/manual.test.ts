/** Holds the manual to the product. test/exclusive/examples.test.ts runs its examples. */
import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import * as names from '../../model/api/names.js';
import { OPTION_NAMES, writtenOptions } from '../../model/api/options.js';
import { validate } from '../../model/validation/validate.js';
import { readScript } from '../../sandbox/node/script.js';
import { SANDBOX_PREFIX } from '../../sandbox/node/settings.js';
import { GENERATED_PAGES, generatedPage } from '../generate/docs.js';
import { BLOCKS, CODE_BLOCK, commandLine, commandsOf, inRepository, PAGES, textOf } from '../support/manual.js';

const SOURCE =
  'activities agent cli client deploy examples kube model sandbox scripts temporal test watcher worker workflows';

const proseOf = (page: string) => textOf(page).replace(CODE_BLOCK, '');
const matchesIn = (text: string, pattern: RegExp) => [...text.matchAll(pattern)];

/** Each as `file: what`, for those that `isWrong`. Finding none at all would prove nothing. */
function faults(found: [file: string, what: string][], isWrong: (what: string, file: string) => unknown) {
  expect(found.length).toBeGreaterThan(0);
  return found.filter(([file, what]) => isWrong(what, file)).map((each) => each.join(': '));
}

const findAll = (files: string[], pattern: RegExp, read = textOf) =>
  files.flatMap((file) => matchesIn(read(file), pattern).map(([what]): [string, string] => [file, what]));

test('the generated tables are up to date; if not, `npm run generate -- docs`', async () => {
  expect(GENERATED_PAGES).toEqual(['docs/cli.md', 'docs/operations.md', 'docs/options.md']);
  for (const page of GENERATED_PAGES) expect(textOf(page)).toBe(await generatedPage(page));
});

test("each whole manifest is valid, and the README's is the example that a test runs", () => {
  const whole = BLOCKS.filter(({ code }) => /^kind: JobSet$/m.test(code));
  expect(whole.flatMap(({ code }) => validate(parse(code)))).toEqual([]);
  expect(whole[0]).toMatchObject({ page: 'README.md', code: textOf('examples/train.yaml').replace(/^#.*\n/gm, '') });
});

test('each `jobset` line of a shell block parses', async () => {
  const lines = BLOCKS.filter(({ language }) => language === 'sh' || language === 'console').flatMap(({ page, code }) =>
    matchesIn(code.replaceAll('\\\n', ''), /(?<=(?:^ *|[$|] |=\S+ ))jobset [^#|>\n]*/gm).map(([line]) => [page, line]),
  );
  const refused: string[] = [];
  for (const [page, line] of lines) {
    const program = await commandLine();
    for (const command of commandsOf(program)) command.action(() => undefined);
    const words = line!
      .replace(/\$\{\w+:-(\w+)\}/g, '$1')
      .match(/"[^"]*"|'[^']*'|\S+/g)!
      .map((word) => word.replace(/^["']|["']$/g, ''));
    await program.parseAsync(words.slice(1), { from: 'user' }).catch((error) => {
      refused.push(`${page}: ${line}: ${error.message}`);
    });
  }
  expect(lines.length).toBeGreaterThan(20);
  expect(refused).toEqual([]);
});

test('each annotation and label of ours exists', () => {
  const known = [...Object.values(names), ...OPTION_NAMES.map((name) => names.PREFIX + name)];
  const named = findAll(PAGES, /(?<![\w.])(steps\.)?temporal-jobset\.dev\/[\w-]+/g);
  expect(faults(named, (name) => !known.includes(name))).toEqual([]);
});

test('each value that an example gives to an option, or to a simulated pod, is accepted', () => {
  const given = findAll(PAGES, /\b(sandbox\.)?temporal-jobset\.dev\/[\w-]+(=[^\s`]+|: [^`\n]+)/g);
  const isRefused = (setting: string) => {
    const [, key = '', sign, text = ''] = /^([^=:]+)([=:])(.*)/.exec(setting)!;
    const annotations = { [key]: sign === '=' ? text : parse(text) };
    // These are labels, and an annotation of a node.
    if ([names.OPEN_LABEL, names.TASK_QUEUE_LABEL, `${SANDBOX_PREFIX}down`].includes(key)) return false;
    if (typeof annotations[key] !== 'string') return true;
    return writtenOptions(annotations, {}).problems.length > 0 || readScript(annotations).exit.exitCode === 128;
  };
  expect(faults(given, isRefused)).toEqual([]);
});

function leadsNowhere(link: string, from: string) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(from), path) : from;
  if (!existsSync(inRepository(target))) return true;
  const anchorOf = (title: string) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  return anchor && !matchesIn(proseOf(target), /^#+ (.*)/gm).some(([, title]) => anchorOf(title!) === anchor);
}

test('each link leads to a file and a heading that exist', () => {
  expect(faults(findAll(PAGES, /(?<=\]\()(?!https:)[\w.#][^)]*/g, proseOf), leadsNowhere)).toEqual([]);
});

test('so does each mention of a page in the source, and of an example in the manual', () => {
  const files = SOURCE.split(' ')
    .flatMap((folder) =>
      readdirSync(inRepository(folder), { recursive: true }).map((file) => `${folder}/${String(file)}`),
    )
    .filter((file) => /\.(ts|js|yaml|tpl|py|sh)$/.test(file));
  const mentions = [
    ...findAll(files, /\bdocs\/[\w-]+\.(md|png)(#[\w-]+)?/g),
    ...findAll(PAGES, /\bexamples\/[\w./-]*\w/g),
  ];
  expect(faults(mentions, (path) => leadsNowhere(path, 'README.md'))).toEqual([]);
});

test("the README's table has every page", () => {
  const listed = matchesIn(textOf('README.md'), /^\| \[.*?\]\((.*?)\)/gm).map(([, page]) => page);
  expect(listed.sort()).toEqual(PAGES.filter((page) => page.startsWith('docs/')));
});
