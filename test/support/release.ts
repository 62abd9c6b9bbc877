/** Builds other workers than the present one. */
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));

export const LATEST_RELEASE = 'e918cad';

/** Gives the path of its `jobset` command. It runs on this checkout's dependencies. */
export function buildRelease(commit: string) {
  const folder = join(root, '.releases', commit);
  if (!existsSync(join(folder, 'dist/workflow-bundle.js'))) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    const archive = execFileSync('git', ['archive', commit], { cwd: root, maxBuffer: 2 ** 28 });
    execFileSync('tar', ['-x'], { cwd: folder, input: archive });
    execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
  }
  return join(folder, 'dist/cli/main.js');
}

/**
 * A copy of the present build whose workflow takes one step more, so that neither could replay the other's runs.
 * With `sameDigest` it takes them for its own, as a build whose replay is not deterministic does.
 */
export function buildAnother({ sameDigest = false } = {}) {
  const folder = join(root, '.releases', sameDigest ? 'diverging' : 'another');
  const [ours, dist] = [join(root, 'dist'), join(folder, 'dist')];
  const builtAt = (where: string) =>
    statSync(join(where, 'workflow-bundle.js'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (builtAt(dist) < builtAt(ours)) {
    rmSync(folder, { recursive: true, force: true });
    cpSync(ours, dist, { recursive: true, filter: (file) => !file.endsWith('workflow-bundle.js') });
    cpSync(join(root, 'package.json'), join(folder, 'package.json'));
    const main = join(dist, 'workflows/job-set/index.js');
    const [code, first] = [readFileSync(main, 'utf8'), 'await catchUp(store)'];
    if (!code.includes(first)) throw new Error(`${main} no longer has: ${first}`);
    writeFileSync(
      main,
      `import { sleep } from '@temporalio/workflow';\n${code.replace(first, `await sleep(1); ${first}`)}`,
    );
    if (sameDigest) {
      const [, digest] = /BUILD = '(\w{20})'/.exec(readFileSync(join(ours, 'workflow-bundle.js'), 'utf8'))!;
      const build = join(dist, 'workflows/build.js');
      writeFileSync(build, readFileSync(build, 'utf8').replace('digest-of-the-bundle', digest!));
    }
    const script = `import { bundleWorkflows } from './scripts/bundle.js'; await bundleWorkflows(process.argv[1]);`;
    execFileSync(process.execPath, ['--input-type=module', '--eval', script, dist], { cwd: root });
  }
  return join(dist, 'cli/main.js');
}
