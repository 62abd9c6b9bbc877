/** Copies the agent with all that it runs on, so that it needs nothing of the image that it runs in. */
import { chmodSync, copyFileSync, mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { SetupError } from '../model/setup-error.js';

/** `files` are the bundle, init.sh and sitecustomize.py, by their names in `folder`. */
export function installAgent(folder: string, files: Record<string, string>): void {
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  const libraries = sharedObjects.filter((path) => path.startsWith('/'));
  const loader = libraries.find((path) => basename(path).startsWith('ld-linux'));
  if (!loader)
    throw new SetupError("the agent can be installed only from Linux with glibc, such as the worker's image");
  const named = Object.fromEntries(libraries.map((path) => [path === loader ? 'ld.so' : basename(path), path]));
  mkdirSync(folder, { recursive: true });
  for (const [name, path] of Object.entries({ ...named, ...files, node: process.execPath, sh: '/bin/sh' })) {
    copyFileSync(path, join(folder, name));
    chmodSync(join(folder, name), 0o755);
  }
}
