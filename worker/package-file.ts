import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** The path of a file that ships in our package, whether this code runs from its source or from dist/. */
export function packageFile(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('temporal-jobset/package.json')), path);
}
