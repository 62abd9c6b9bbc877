import { expect, test } from '@jest/globals';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const FOLDERS = 'activities agent cli client kube model sandbox temporal watcher worker workflows'.split(' ');

test('no file of the source imports itself in a circle, not even for a type', () => {
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((file) => join(folder, String(file))),
  );
  const imports = new Map(
    files
      .filter((file) => file.endsWith('.ts'))
      .map((file) => [
        file,
        [...readFileSync(file, 'utf8').matchAll(/from '(\.[^']*)\.js';$/gm)].map(
          ([, path]) => `${join(dirname(file), path!)}.ts`,
        ),
      ]),
  );
  expect(imports.size).toBeGreaterThan(200);
  const cleared = new Set<string>();
  const visit = (file: string, path: string[]) => {
    if (cleared.has(file)) return;
    if (path.includes(file)) throw new Error([...path.slice(path.indexOf(file)), file].join(' -> '));
    for (const next of imports.get(file) ?? []) visit(next, [...path, file]);
    cleared.add(file);
  };
  for (const file of imports.keys()) visit(file, []);
});
