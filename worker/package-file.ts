import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { parseAllDocuments } from 'yaml';

/** The path of a file that ships in our package, whether this code runs from its source or from dist/. */
export function packageFile(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('temporal-jobset/package.json')), path);
}

/** The Kubernetes objects in such a file. */
export async function objectsIn<T>(path: string): Promise<T[]> {
  return parseAllDocuments(await readFile(packageFile(path), 'utf8')).map((document) => document.toJS() as T);
}
