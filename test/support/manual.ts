/** The manual's pages and their code blocks, and the command line that they describe. */
import { readdirSync, readFileSync } from 'node:fs';
import { Command } from 'commander';

export const inRepository = (path: string) => new URL(`../../${path}`, import.meta.url);
export const textOf = (path: string) => readFileSync(inRepository(path), 'utf8');

export const PAGES = ['README.md', 'CHANGELOG.md'].concat(
  readdirSync(inRepository('docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
);

export const CODE_BLOCK = /^ *```(\w*)( tested)?\n([^]*?)^ *```$/gm;

/** test/exclusive/examples.test.ts runs each block that has the word `tested` after its language. */
export const BLOCKS = PAGES.flatMap((page) =>
  [...textOf(page).matchAll(CODE_BLOCK)].map(([, language, tested, code]) => ({
    page,
    language,
    tested: Boolean(tested),
    code: code!,
  })),
);

/** The commands that cli/main.ts registers, in its order. That file cannot be imported without running it. */
export async function commandLine() {
  const program = new Command('jobset').exitOverride().configureOutput({ writeErr: () => undefined });
  for (const [, name] of textOf('cli/main.ts').matchAll(/import\('\.\/commands\/(\w+)\.js'\)/g)) {
    (await import(`../../cli/commands/${name}.js`)).register(program);
  }
  return program;
}

export const commandsOf = (parent: Command): Command[] =>
  parent.commands.flatMap((command) => [command, ...commandsOf(command)]);
