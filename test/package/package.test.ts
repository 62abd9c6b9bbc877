/** The package as others get it: installed outside the checkout. */
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageFile } from '../../sandbox/paths.js';
import { succeeded, workplace } from '../support/commands.js';

const { root, run } = workplace();
const sh = async (cwd, program, ...args) => succeeded(await run(program, args, { cwd }).ended);
const SLOW = 400_000;

const CONSUMER = `
import type { V1JobTemplateSpec } from '@kubernetes/client-node';
import { JobSetClient, JobSetError, type JobSetInput, type JobSetManifest } from 'temporal-jobset';
import type { runJobSet } from 'temporal-jobset/workflow';

// @ts-expect-error Were the types missing, anything would pass.
export const wrong: JobSetManifest['spec'] = { replicatedJobs: 'many' };
const theirs: V1JobTemplateSpec = { metadata: { creationTimestamp: new Date() } };
const containers = [{ name: 'main', resources: { limits: { 'nvidia.com/gpu': 1 } } }];
const manifest: JobSetInput = {
  apiVersion: 'jobset.x-k8s.io/v1alpha2',
  kind: 'JobSet',
  metadata: { generateName: 'train-' },
  spec: { replicatedJobs: [{ name: 'a', template: theirs }, { name: 'b', template: { spec: { template: { spec: { containers } } } } }] },
};
export const submit = (client: JobSetClient, run: typeof runJobSet) => [client.apply(manifest), run(manifest)];
console.log(typeof JobSetClient.connect, JobSetError.name);
`;

const project = join(root, 'project');
const installed = join(project, 'node_modules/temporal-jobset');

/** Gives the package's files. Each install replaces the last one, and so finds the dependencies in place. */
async function install(source: string) {
  rmSync(installed, { recursive: true, force: true });
  rmSync(join(project, 'package-lock.json'), { force: true });
  mkdirSync(project, { recursive: true });
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  await sh(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
  return readdirSync(installed, { recursive: true }).sort();
}

/** Those of the installed manual, to files and to headings. */
function deadLinks() {
  const read = (page: string) => readFileSync(join(installed, page), 'utf8');
  const anchorsOf = (page: string) =>
    read(page)
      .match(/(?<=^#+ ).*/gm)!
      .map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
  const pages = readdirSync(join(installed, 'docs')).filter((name) => name.endsWith('.md'));
  return ['README.md', ...pages.map((name) => `docs/${name}`)].flatMap((page) =>
    (read(page).match(/(?<=\]\()(?!https:)[\w.#][^)]*/g) ?? []).filter((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(installed, target)) || (anchor && !anchorsOf(target).includes(anchor));
    }),
  );
}

async function expectUsable() {
  writeFileSync(join(project, 'consumer.ts'), CONSUMER);
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  await sh(project, 'node', tsc, '--strict', '--module', 'nodenext', 'consumer.ts');
  expect(await sh(project, 'node', 'consumer.js')).toBe('function JobSetError\n');
  expect(deadLinks()).toEqual([]);
  const story = await sh(project, join(project, 'node_modules/.bin/jobset'), 'demo', '--dir', 'sandbox');
  expect(story).toContain('result: 5761455 primes');
}

/** A repository of the files as they are now, committed or not. */
async function snapshot(): Promise<string> {
  const copy = join(root, 'repository');
  const files = await sh(packageFile('.'), 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(packageFile(name)))) {
    cpSync(packageFile(file), join(copy, file));
  }
  const settings = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgsign=false'];
  await sh(copy, 'git', 'init');
  await sh(copy, 'git', 'add', '.');
  await sh(copy, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '--no-verify', '-m', 'Snapshot');
  return copy;
}

async function pack() {
  // npm runs `prepare` whenever it packs a folder. A copy without it keeps dist/ from being rebuilt under other tests.
  const copy = join(root, 'built');
  const { scripts, ...manifest } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));
  cpSync(packageFile('.'), copy, { recursive: true, filter: (path) => !/[/\\](node_modules|\.git)$/.test(path) });
  writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest));
  return join(copy, (await sh(copy, 'npm', 'pack', '--silent')).trim());
}

let installing: ReturnType<typeof install> | undefined;
const fromTarball = () => (installing ??= pack().then(install));

test(
  'from npm pack, the demo runs and the library imports with its types',
  () => fromTarball().then(expectUsable),
  SLOW,
);

test(
  'from a git URL, the package is built, has the same files, and works the same',
  async () => {
    const packed = await fromTarball();
    expect(await install(`git+file://${await snapshot()}`)).toEqual(packed);
    await expectUsable();
  },
  SLOW,
);
