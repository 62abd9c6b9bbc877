/** From what `-f` names to bytes. */
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ManifestError } from '../errors.js';
import { MAX_INPUT_BYTES, type Budget } from './budget.js';

export type Chunks = AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>;

const REASONS: Record<string, string> = {
  ENOENT: 'no such file or folder',
  ENOTDIR: 'no such file or folder',
  EACCES: 'permission denied',
};

function unreadable(file: string, error: unknown): ManifestError {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return new ManifestError([`${file}: ${REASONS[code] ?? message}`]);
}

/** As in kubectl, a folder stands for the manifests directly in it. */
export async function filesOf(source: string): Promise<string[]> {
  if (source === '-') return [source];
  if (/^https?:\/\//.test(source)) throw new ManifestError([`${source}: URLs are not read; pipe the manifest to -f -`]);
  try {
    if (!(await stat(source)).isDirectory()) return [source];
    const entries = await readdir(source, { withFileTypes: true });
    const manifests = entries.filter((entry) => !entry.isDirectory() && /\.(ya?ml|json)$/i.test(entry.name));
    return manifests.map(({ name }) => join(source, name)).sort();
  } catch (error) {
    throw unreadable(source, error);
  }
}

export function titleOf(file: string): string {
  return file === '-' ? '<stdin>' : file;
}

/** Stops at the limit, since a pipe has no size to ask for and may never end. */
export async function bytesOf(file: string, stdin: Chunks | undefined, budget: Budget): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  try {
    const stream: Chunks = file === '-' ? (stdin ?? process.stdin) : createReadStream(file);
    for await (const chunk of stream) {
      const bytes = typeof chunk === 'string' ? Buffer.from(chunk) : chunk;
      budget.bytes -= bytes.length;
      if (budget.bytes < 0) throw new Error(`the input is over the limit of ${MAX_INPUT_BYTES / 1024 ** 2} MiB`);
      chunks.push(bytes);
    }
  } catch (error) {
    throw unreadable(titleOf(file), error);
  }
  return Buffer.concat(chunks);
}
