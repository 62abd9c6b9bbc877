import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

const layers = [
  'model',
  'kube',
  'temporal',
  'workflows',
  'activities',
  'watcher',
  'worker',
  'agent',
  'client',
  'cli',
  'sandbox',
  'test',
];

/** Lets `files` import from the listed layers alone; `further` adds patterns of its own. */
function mayImport(files, allowed, further = []) {
  const others = layers.filter((layer) => !allowed.includes(layer));
  const patterns = [
    { regex: `^(\\.\\./)+(${others.join('|')})/`, message: `Only ${allowed.join(', ')} may be imported here.` },
    ...(allowed[0] === 'kube'
      ? []
      : [{ regex: '^@kubernetes/', allowTypeImports: true, message: 'Reach the cluster through kube/.' }]),
    ...further,
  ];
  return { files: [`${files}/*.ts`], rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

const noNode = { regex: '^node:', message: 'This code runs in the workflow sandbox.' };
const noTemporal = { regex: '^@temporalio/', message: 'This layer knows nothing of Temporal.' };
const noWorker = { regex: '^@temporalio/worker', message: 'Only worker/ loads the Temporal worker.' };
const onlyMessages = {
  regex: '^(\\.\\./)+workflows/(?!messages\\.js$)',
  message: 'Take only the message definitions from workflows/.',
};

/** The parts of a workflow's state. Only the file of that name in model/state/ may replace each. */
const parts = ['observed', 'desired', 'decided', 'recorded', 'retries'];

/** Nothing in `files` changes what it was given, or keeps a variable of the module. */
function immutable(files, ownPart) {
  const others = parts.filter((part) => part !== ownPart);
  const banned = {
    [`ObjectExpression:has(> SpreadElement) > Property[key.name=/^(${others.join('|')})$/]`]:
      'Change this part of the state through its file in model/state/.',
    'CallExpression[callee.object.name="Object"][callee.property.name="assign"]': 'Make a new object.',
    ':matches(Program, ExportNamedDeclaration) > VariableDeclaration[kind="let"]': 'All workflows share a module.',
  };
  const syntax = Object.entries(banned).map(([selector, message]) => ({ selector, message }));
  return {
    files,
    rules: { 'no-param-reassign': ['error', { props: true }], 'no-restricted-syntax': ['error', ...syntax] },
  };
}

export default typescript.config(
  { ignores: ['dist', '.releases'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
    },
  },
  {
    // Tests carry no type annotations, so the rules that chase `any` do not apply to them.
    files: ['test/**/*.ts'],
    rules: Object.fromEntries(
      [
        'explicit-module-boundary-types',
        'no-explicit-any',
        'no-unsafe-argument',
        'no-unsafe-assignment',
        'no-unsafe-call',
        'no-unsafe-member-access',
        'no-unsafe-return',
      ].map((rule) => [`@typescript-eslint/${rule}`, 'off']),
    ),
  },
  immutable(['model/**', 'workflows/job-set/**']),
  ...parts.map((part) => immutable([`model/state/${part}.ts`], part)),
  mayImport('model/**', ['model'], [noNode, noTemporal]),
  mayImport(
    'kube/**',
    ['kube', 'model'],
    [noTemporal, { regex: '^\\.\\./model/(?!api/versions\\.js$)', message: 'kube/ knows no JobSet.' }],
  ),
  mayImport(
    'workflows/**',
    ['workflows', 'model', 'activities'],
    [noNode, noWorker, { regex: '^(\\.\\./)+activities/', allowTypeImports: true, message: 'Take only types.' }],
  ),
  mayImport('temporal/**', ['temporal', 'model'], [noWorker]),
  mayImport('activities/**', ['activities', 'temporal', 'kube', 'model'], [noWorker]),
  mayImport(
    'watcher/**',
    ['watcher', 'workflows', 'activities', 'temporal', 'kube', 'model'],
    [noWorker, onlyMessages],
  ),
  mayImport('worker/**', ['worker', 'watcher', 'workflows', 'activities', 'temporal', 'kube', 'model']),
  mayImport('client/**', ['client', 'workflows', 'activities', 'temporal', 'kube', 'model'], [noWorker, onlyMessages]),
  mayImport('agent/**', ['agent', 'kube', 'model'], [noTemporal]),
  mayImport('sandbox/**', ['sandbox', 'kube', 'model'], [noWorker]),
  mayImport('cli/**', ['cli', 'client', 'worker', 'agent', 'sandbox', 'temporal', 'model'], [noWorker]),
);
