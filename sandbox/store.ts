/** The small files in the sandbox's folder. */
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { SandboxError } from './errors.js';

/** Writes all or nothing, for the owner's eyes alone. */
export function writePrivate(file: string, content: string | object): void {
  const text = typeof content === 'string' ? content : `${JSON.stringify(content, null, 2)}\n`;
  writeFileSync(`${file}.new`, text, { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

export function readJson<T>(file: string): T | undefined {
  if (!existsSync(file)) return undefined;
  try {
    return JSON.parse(readFileSync(file, 'utf8')) as T;
  } catch {
    throw new SandboxError(`cannot read ${file}; delete it, and the sandbox will write it anew`);
  }
}
