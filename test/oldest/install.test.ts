/** An installation from nothing on the oldest Kubernetes that we name, and the main scenarios there. */
import { beforeAll, expect, test } from '@jest/globals';
import { packageFile } from '../../sandbox/paths.js';
import { onOwnSite, sharedSite } from '../support/harness.js';
import { CORE_SCENARIOS } from '../support/main-scenarios.js';

const { throughEachDoor } = sharedSite();
const told: Record<string, string> = {};

beforeAll(
  () =>
    onOwnSite({ workers: 0 }, async ({ kubectl, jobset }) => {
      // The sandbox has brought these.
      await kubectl([
        'delete',
        ...['crd', 'policy', 'agent-policy'].flatMap((name) => ['-f', packageFile(`deploy/${name}.yaml`)]),
      ]);
      const { stdout, stderr } = await jobset(['install']);
      told.install = stdout + stderr;
      told.base = await kubectl([
        'apply',
        '-n',
        'temporal-jobset',
        '--server-side',
        '--force-conflicts',
        '--dry-run=server',
        '-k',
        packageFile('deploy'),
      ]);
      told.doctor = (await jobset(['doctor'])).stdout;
    }),
  120_000,
);

test('jobset install and the base are accepted', () => {
  expect(told.doctor).toContain(`Kubernetes v${process.env.JOBSET_TEST_KUBERNETES ?? '1.30'}`);
  expect(told.install).toMatch(/^CRD \S+ created\n(admission policy \S+ created\n){2}search attributes/);
  expect(told.base).toContain('deployment.apps/temporal-jobset-worker');
  for (const subject of ['CRD', 'admission policy', "agents' policy", 'permissions']) {
    expect(told.doctor).toMatch(new RegExp(`^ok +${subject} `, 'm'));
  }
});

for (const [name, body] of Object.entries(CORE_SCENARIOS)) throughEachDoor(name, body);
