const common = {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  moduleNameMapper: { '^(\\.{1,2}/(?!.*/dist/).*)\\.js$': '$1' },
  modulePathIgnorePatterns: ['<rootDir>/dist/package.json', '<rootDir>/.releases'],
};

const sharedSandbox = {
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  testEnvironment: '<rootDir>/test/support/global-environment.js',
};

export default {
  testTimeout: 120_000,

  // The end-to-end tests spend most of their time waiting.
  maxConcurrency: 12,
  projects: [
    { ...common, displayName: 'unit', testMatch: ['<rootDir>/test/unit/**/*.test.ts'] },
    { ...common, ...sharedSandbox, displayName: 'e2e', testMatch: ['<rootDir>/test/e2e/**/*.test.ts'] },
    // These are left to `npm run test:faults`.
    { ...common, ...sharedSandbox, displayName: 'faults', testMatch: ['<rootDir>/test/faults/**/*.test.ts'] },
    // These kill nodes or replace the CRD, so no other tests may share their sandbox.
    { ...common, ...sharedSandbox, displayName: 'exclusive', testMatch: ['<rootDir>/test/exclusive/**/*.test.ts'] },
    // Installing, confining and losing servers. These are left to `npm run test:operators`.
    { ...common, ...sharedSandbox, displayName: 'operators', testMatch: ['<rootDir>/test/operators/**/*.test.ts'] },
    // What real clusters do to a worker. These wait out timeouts, so they are left to `npm run test:field`.
    { ...common, ...sharedSandbox, displayName: 'field', testMatch: ['<rootDir>/test/field/**/*.test.ts'] },
    // This one needs Chromium, so it is left to `npm run test:ui`.
    { ...common, ...sharedSandbox, displayName: 'ui', testMatch: ['<rootDir>/test/ui/**/*.test.ts'] },
    // These run on the oldest Kubernetes that we name, so they are left to `npm run test:oldest`.
    {
      ...common,
      ...sharedSandbox,
      globalSetup: '<rootDir>/test/oldest/global-setup.js',
      displayName: 'oldest',
      testMatch: ['<rootDir>/test/oldest/*.test.ts', '<rootDir>/test/e2e/{crd,agent-policy}.test.ts'],
    },
    // These need root, so they are left to `npm run test:nodes`.
    {
      ...common,
      ...sharedSandbox,
      globalSetup: '<rootDir>/test/nodes/global-setup.js',
      displayName: 'nodes',
      testMatch: ['<rootDir>/test/nodes/*.test.ts'],
    },
    { ...common, displayName: 'nodes-standalone', testMatch: ['<rootDir>/test/nodes/standalone/*.test.ts'] },
    // These install the package and start sandboxes, which is slow, so they are left to `npm run test:package`.
    { ...common, displayName: 'package', testMatch: ['<rootDir>/test/package/**/*.test.ts'] },
    // These run the built package, with a sandbox of their own or none.
    { ...common, displayName: 'standalone', testMatch: ['<rootDir>/test/standalone/**/*.test.ts'] },
  ],
};
