import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ManifestError, readManifests } from '../../client/manifests/read.js';
import { toYaml } from '../../client/manifests/to-yaml.js';
import { one, podOf } from '../support/spec-cases.js';
import { awkwardStrings, dialect, withPodField } from '../support/yaml-cases.js';

const read = (input) => readManifests(['-'], [input]);
const manifestsIn = async (input) => (await read(input)).jobSets.map(({ manifest }) => manifest);
const valueOf = async (yaml) => podOf((await manifestsIn(withPodField(yaml)))[0].spec, 0).future;

async function refusal(reading: Promise<unknown>) {
  const error = await reading.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ManifestError);
  return error.lines;
}

const manifest = one({ annotations: { note: 'é😀\ntwo lines\n' } });
const yaml = toYaml(manifest);
const json = JSON.stringify(manifest, null, '\t');
const utf16 = (text) => Buffer.from(text, 'utf16le');

test.each(dialect)('%j means what it means to kubectl', async (text, value) => {
  expect(JSON.stringify(await valueOf(text))).toBe(JSON.stringify(value));
});

test('of a key that is written twice the last counts, with a warning that gives its place', async () => {
  const { jobSets, warnings } = await read(withPodField('{ a: 1, a: 2 }'));
  expect(podOf(jobSets[0]!.manifest.spec, 0).future).toEqual({ a: 2 });
  expect(warnings).toEqual([expect.stringMatching(/^<stdin>:\d+:\d+ warning: duplicate key "a"/)]);
});

test('what we write, we read back the same', async () => {
  expect(await valueOf(toYaml(awkwardStrings))).toEqual(awkwardStrings);
  const text = fc.string({ unit: fc.constantFrom(...'ae01_.-:,# \n\t\'"|>y') });
  const values = fc.array(fc.oneof(text, fc.dictionary(text, fc.array(text)), fc.string({ unit: 'binary' })));
  const property = fc.asyncProperty(values, async (value) => expect(await valueOf(toYaml(value))).toEqual(value));
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each(
  Object.entries({
    'a BOM': `\ufeff${yaml}`,
    CRLF: yaml.replaceAll('\n', '\r\n'),
    CR: yaml.replaceAll('\n', '\r'),
    'UTF-16 from PowerShell': utf16(`\ufeff${yaml.replaceAll('\n', '\r\n')}`),
    'big-endian UTF-16': utf16(`\ufeff${yaml}`).swap16(),
    'empty documents': `---\n# nothing\n---\n${yaml}---\n\n---\nnull\n...\n`,
    'a directive': `%YAML 1.1\n---\n${yaml}`,
    'JSON with tabs': json,
    'JSON with escapes': json.replace('😀', '\\ud83d\\ude00').replaceAll('/', '\\/'),
    'a List': toYaml({ apiVersion: 'v1', kind: 'List', items: [manifest] }),
    'a JobSetList': toYaml({ apiVersion: manifest.apiVersion, kind: 'JobSetList', items: [manifest] }),
  }),
)('%s makes no difference', async (_, input) => {
  expect(await manifestsIn(input)).toEqual([manifest]);
});

test('documents may follow each other, also as bare JSON', async () => {
  for (const input of [`${yaml}---\n\ufeff${yaml}`, `${json}\n${json}`, json + json]) {
    expect(await manifestsIn(input)).toEqual([manifest, manifest]);
  }
});

test('what the server and the worker added is taken off', async () => {
  const annotations = { 'temporal-jobset.dev/state': '{}', 'temporal-jobset.dev/applied': 'x' };
  const metadata = { name: 'js', uid: 'u', resourceVersion: '1', creationTimestamp: null, annotations };
  expect(await manifestsIn(toYaml({ ...one(), metadata, status: { restarts: 1 } }))).toEqual([one()]);
});

test('other kinds are named and skipped, faults and all', async () => {
  const other = 'kind: ConfigMap\nmetadata: { name: settings }\ndata: { a: b, a: c }\n';
  const skipped = '<stdin>:1:1 skipped ConfigMap "settings", which is not a JobSet';
  expect(await read(`${other}---\n${yaml}`)).toMatchObject({ jobSets: [{ manifest }], skipped: [skipped] });
  expect(await refusal(read(other))).toEqual(['no JobSet in <stdin>', skipped]);
});

test.each([
  ['nothing', '', 'no JobSet in <stdin>'],
  ['a tab', 'kind: JobSet\nmetadata:\n\tname: js\n', '<stdin>:3:1 YAML is indented with spaces, not tabs'],
  ['a no-break space', yaml.replace('  name', '\u00a0 name'), 'no-break space'],
  ['two documents run together', `${yaml}kind: JobSet\n`, 'duplicate key "kind"; is a "---" missing'],
  ['an unclosed quote', 'kind: "JobSet\nspec: {}\n', '<stdin>:1:7 not valid YAML: Missing closing'],
  ['a comment before JSON', `// saved\n${json}`, 'JSON has no comments'],
  ['cut-off JSON', json.slice(0, 60), 'not valid JSON'],
  ['an unknown alias', 'a: &base 1\nb: *bose\n', '<stdin>:2:4 no anchor "bose" comes before; did you mean "base"?'],
  ['an alias of itself', 'a: &a [*a]\n', 'inside its own anchor'],
  ['Latin-1', Buffer.from('kind: JobSet\n# café\n', 'latin1'), '<stdin>:2:6 this is not valid UTF-8'],
  ['UTF-16 with no BOM', utf16(yaml), 'UTF-16 with no byte-order mark, save it as UTF-8'],
  [
    'a list that goes on unindented',
    'a:\n  args: [x,\n  y]\n',
    '<stdin>:3:3 not valid YAML: Flow sequence in block collection must be sufficiently indented',
  ],
  [
    'a string that goes on unindented',
    'a:\n  run: "x\n  y"\n',
    'if it is closed on a later line, indent that line more',
  ],
  ['UTF-32', Buffer.from([0xff, 0xfe, 0, 0, 0x61, 0, 0, 0]), 'UTF-32'],
  ['colour codes', `\u001b[32m${yaml}`, '<stdin>:1:1 the control character U+001B'],
  ['a Helm template', withPodField('{{ .Values.x }}'), 'template that has yet to be rendered'],
  ['a number that would lose digits', withPodField('9007199254740993'), 'too large'],
  ['infinity', withPodField('.inf'), 'not a number that JSON can hold'],
  ['a document with no kind', 'replicas: 2\n', 'has no kind'],
  ['a misspelled kind', yaml.replace('JobSet', 'JobSets'), '<stdin>:2:7 kind: must be JobSet'],
  [
    'an older version',
    yaml.replace('v1alpha2', 'v1alpha1'),
    '<stdin>:1:13 apiVersion: must be jobset.x-k8s.io/v1alpha2',
  ],
])('%s gets a message that names the cause', async (_, input, message) => {
  expect((await refusal(read(input)))[0]).toContain(message);
});

test('problems are located at the value, the unknown key or the nearest parent, also through aliases', async () => {
  const input = `apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: { name: js }
spec:
  suspnd: true
  replicatedJobs:
  - &role
    name: loader
    replicas: many
  - <<: *role
    name: w
    dependsOn: [{ name: loder, status: Ready }]
`;
  expect(await refusal(read(input))).toEqual([
    '<stdin>:5:3 spec.suspnd: unknown field; did you mean "suspend"?',
    '<stdin>:9:15 spec.replicatedJobs[0].replicas: must be a whole number, not "many"',
    '<stdin>:8:5 spec.replicatedJobs[0].template: is required',
    '<stdin>:9:15 spec.replicatedJobs[1].replicas: must be a whole number, not "many"',
    '<stdin>:10:5 spec.replicatedJobs[1].template: is required',
    '<stdin>:12:25 spec.replicatedJobs[1].dependsOn[0].name: no role is called "loder"; did you mean "loader"?',
  ]);
});

test("a server's problems are located too, in its way of writing paths", async () => {
  const [{ explain }] = (await read(withPodField('a.b/c: 1'))).jobSets;
  const path = 'spec.replicatedJobs[0].template.spec.template.spec.future[a.b/c]';
  expect(explain([{ path, message: 'no' }])).toEqual([`<stdin>:13:22 ${path}: no`]);
});

test('a folder gives its manifests in order, and the problems of all sources come together', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'manifests-'));
  try {
    mkdirSync(join(folder, 'deeper.yaml'));
    const files = {
      'b.yml': toYaml(one({ name: 'b' })),
      'a.json': JSON.stringify(one({ name: 'a' })),
      'notes.txt': '[',
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    expect((await readManifests([folder])).jobSets.map((each) => each.manifest.metadata.name)).toEqual(['a', 'b']);
    expect(await refusal(readManifests([join(folder, 'absent'), join(folder, 'notes.txt')]))).toEqual([
      `${join(folder, 'absent')}: no such file or folder`,
      expect.stringContaining('notes.txt:1:2 not valid YAML'),
    ]);
  } finally {
    rmSync(folder, { recursive: true });
  }
});
