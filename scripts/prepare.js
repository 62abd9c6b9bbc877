// Makes a checkout ready to run: installs the dependencies and builds, each only if it is missing or stale.
// It runs before anything is installed, so it uses Node.js alone.
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const readJson = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'));

function isInstalled() {
  // npm writes this record last, so an install that was interrupted has none.
  if (!existsSync(join(root, 'node_modules/.package-lock.json'))) return false;
  const installed = readJson('node_modules/.package-lock.json').packages;
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

/** A folder's own time counts too, since it is the only trace of a file that was deleted. */
function lastChange(path) {
  const stats = statSync(path, { throwIfNoEntry: false });
  const inside = stats?.isDirectory() ? readdirSync(path).map((name) => lastChange(join(path, name))) : [];
  return Math.max(stats?.mtimeMs ?? 0, ...inside);
}

function isBuilt() {
  const inputs = [...readJson('tsconfig.json').include, 'tsconfig.json', 'package-lock.json', 'scripts/build.js'];
  // The build writes the bundle last.
  const builtAt = lastChange(join(root, 'dist/workflow-bundle.js'));
  return inputs.every((path) => lastChange(join(root, path)) < builtAt);
}

function run(what, command) {
  console.error(`${what} (${command})`);
  // Through a shell, because on Windows npm is a batch file. Standard output is kept for what runs next.
  const { status } = spawnSync(command, { cwd: root, shell: true, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`error: \`${command}\` failed`);
  process.exit(1);
}

function install() {
  // npm would empty the folder behind the link, which other checkouts may be using.
  if (lstatSync(join(root, 'node_modules'), { throwIfNoEntry: false })?.isSymbolicLink()) {
    console.error('warning: node_modules may not match package-lock.json, but it is a link and is left as it is');
  } else run('Installing dependencies', 'npm ci --include=dev --ignore-scripts --no-audit --no-fund');
}

if (!isInstalled()) install();
if (!isBuilt()) run('Building', 'npm run --silent build');
