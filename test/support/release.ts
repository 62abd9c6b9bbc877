/** Builds a released worker from this repository's history. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));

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
