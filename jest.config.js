const common = {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  moduleNameMapper: { '^(\\.{1,2}/(?!.*/dist/).*)\\.js$': '$1' },
  modulePathIgnorePatterns: ['<rootDir>/dist/package.json'],
};

export default {
  testTimeout: 120_000,
  projects: [
    { ...common, displayName: 'unit', testMatch: ['<rootDir>/test/unit/**/*.test.ts'] },
    {
      ...common,
      displayName: 'e2e',
      testMatch: ['<rootDir>/test/e2e/**/*.test.ts'],
      globalSetup: '<rootDir>/test/support/global-setup.js',
      globalTeardown: '<rootDir>/test/support/global-teardown.js',
      testEnvironment: '<rootDir>/test/support/global-environment.js',
    },
    // These start sandboxes of their own, so `npm test` runs them after the shared one has stopped.
    { ...common, displayName: 'standalone', testMatch: ['<rootDir>/test/standalone/**/*.test.ts'] },
  ],
};
