/** Where the sandbox finds the package's files, and where it keeps its own. */
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

/** Works from the source and from dist/ alike. */
export function packageFile(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('temporal-jobset/package.json')), path);
}

export function cacheDir(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'temporal-jobset');
}

export function defaultDir(realNodes = false): string {
  const state = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return join(state, 'temporal-jobset', realNodes ? 'real-nodes' : 'sandbox');
}
