import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

const layers = ['model', 'kube', 'temporal', 'workflows', 'activities', 'worker', 'client', 'cli', 'sandbox', 'test'];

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
  return { files: [files], rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

const noNode = { regex: '^node:', message: 'This code runs in the workflow sandbox.' };
const noTemporal = { regex: '^@temporalio/', message: 'This layer knows nothing of Temporal.' };
const noWorker = { regex: '^@temporalio/worker', message: 'Only worker/ loads the Temporal worker.' };
const onlyMessages = {
  regex: '^(\\.\\./)+workflows/(?!messages\\.js$)',
  message: 'Take only the message definitions from workflows/.',
};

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
  mayImport('model/**', ['model'], [noNode, noTemporal]),
  mayImport(
    'kube/**',
    ['kube', 'model'],
    [noTemporal, { regex: '^\\.\\./model/(?!versions\\.js$)', message: 'kube/ knows no JobSet.' }],
  ),
  mayImport(
    'workflows/**',
    ['workflows', 'model', 'activities'],
    [noNode, noWorker, { regex: '^\\.\\./activities/', allowTypeImports: true, message: 'Take only types.' }],
  ),
  mayImport('temporal/**', ['temporal', 'model'], [noWorker]),
  mayImport('activities/**', ['activities', 'kube', 'model'], [noWorker]),
  mayImport('worker/**', ['worker', 'workflows', 'activities', 'temporal', 'kube', 'model']),
  mayImport('client/**', ['client', 'workflows', 'temporal', 'model'], [noWorker, onlyMessages]),
  mayImport('client/logs.ts', ['client', 'workflows', 'temporal', 'model', 'kube'], [noWorker, onlyMessages]),
  mayImport('sandbox/**', ['sandbox', 'kube', 'model'], [noWorker]),
  mayImport('cli/**', ['cli', 'client', 'worker', 'sandbox', 'model'], [noWorker]),
);
