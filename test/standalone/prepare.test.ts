/** What scripts/prepare.js asks of npm, which a script that only takes notes stands in for. */
import { cpSync, mkdirSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageFile } from '../../sandbox/paths.js';
import { workplace } from '../support/commands.js';

const { root, run } = workplace();
const lock = (version) => JSON.stringify({ packages: { '': {}, 'node_modules/a': { version } } });
const FUTURE = new Date(Date.now() + 3_600_000);

test.each([
  ['a fresh clone', {}, ['ci', 'run']],
  ['a checkout that is up to date', { installed: '2', built: true }, []],
  ['a changed lock file', { installed: '1', built: true }, ['ci']],
  ['a changed source file', { installed: '2', built: true, edited: true }, ['run']],
  ['a stale node_modules that is a link, and so may be shared', { installed: '1', built: true, linked: true }, []],
])('%s', async (name, state: any, commands) => {
  const checkout = join(root, name);
  const write = (path, text = '', time?) => {
    mkdirSync(dirname(join(checkout, path)), { recursive: true });
    writeFileSync(join(checkout, path), text, { mode: 0o755 });
    if (time) utimesSync(join(checkout, path), time, time);
  };
  write('bin/npm', '#!/bin/sh\necho "called $1"\n');
  write('package.json', '{"type":"module"}');
  write('package-lock.json', lock('2'));
  write('tsconfig.json', '{"include":["model"]}');
  write('model/a.ts', '', state.edited && new Date(+FUTURE + 1000));
  cpSync(packageFile('scripts/prepare.js'), join(checkout, 'scripts/prepare.js'));
  if (state.installed) write(`${state.linked ? 'shared' : 'node_modules'}/.package-lock.json`, lock(state.installed));
  if (state.linked) symlinkSync('shared', join(checkout, 'node_modules'));
  if (state.built) write('dist/workflow-bundle.js', '', FUTURE);

  const options = { cwd: checkout, env: { PATH: join(checkout, 'bin') } };
  const { code, stderr } = await run(process.execPath, ['scripts/prepare.js'], options).ended;
  expect({ code, commands: stderr.match(/(?<=^called )\w+/gm) ?? [] }).toEqual({ code: 0, commands });
});
