import { expect, test } from '@jest/globals';
import type { Page } from 'playwright-core';
import { jobSet, onOwnSite } from '../support/harness.js';
import { browse } from './browser.js';

/** The UI draws Markdown in a frame of its own, and asks the workflow for it once for each load. */
async function currentDetails(page: Page) {
  await page.reload();
  const details = page.locator('main iframe').last().contentFrame().locator('body');
  await details.getByText('restarts used').waitFor();
  return { text: await details.innerText(), markup: await details.locator('a, img').count() };
}

async function sendSignal(page: Page, name: string) {
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  await page.getByRole('button', { name: 'Select a signal' }).click();
  // The option must carry the signal's description too.
  await page.getByRole('option', { name: new RegExp(`^${name} .*spec.suspend`) }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Submit' }).click();
}

/** The timers alone tell the story. */
async function photograph(page: Page, path: string) {
  await page.setViewportSize({ width: 1280, height: 1100 });
  await page.getByRole('button', { name: 'Descending' }).click();
  await page.getByRole('button', { name: 'Filter' }).click();
  for (const name of [/^None/, /^Timer/]) await page.getByRole('menuitem', { name }).click();
  await page.keyboard.press('Escape');
  await page.getByRole('menuitem', { name: /^Timer/ }).waitFor({ state: 'hidden' });
  await page.screenshot({ path });
}

test(
  'in the Temporal UI, a JobSet is found, read, suspended and resumed',
  () =>
    onOwnSite({}, async ({ submit, simulate, namespace, site, until, workflowId }) => {
      const roles = { driver: {}, workers: { replicas: 4 } };
      await simulate({ 'stop-after': '3s' });
      const run = await submit(
        jobSet(roles, { name: 'train', failurePolicy: { maxRestarts: 3, restartStrategy: 'BlockingRestart' } }),
        'client',
      );
      await submit(jobSet({ only: {} }, { name: 'steady' }));
      await run.untilReady();
      const reason = 'panic: [out of memory](/elsewhere) <img src=/x>';
      await run.fail('workers-3', { exitCode: 137, log: reason });
      await run.untilAttempt(1);
      await run.untilReady();
      const query = `JobSetNamespace="${namespace}" AND JobSetState="Running" AND JobSetRestarts=1`;
      await until('the search finds it', async () => (await site.temporal.workflow.count(query)).count === 1);

      await browse(site.info.uiAddress, async (page) => {
        const untilState = (state) =>
          until(`the details say ${state}`, async () => (await currentDetails(page)).text.trim().startsWith(state));

        await page.goto(`/namespaces/default/workflows?query=${encodeURIComponent(query)}`);
        const found = page.getByRole('link', { name: workflowId('') });
        await found.first().waitFor();
        expect((await found.allInnerTexts()).map((text) => text.trim())).toEqual([expect.stringMatching(/\/train$/)]);
        await found.click();

        await page.getByRole('tab', { name: 'Timeline' }).click();
        const story = [
          'attempt 0: run',
          'attempt 0 failed: rank 3, exit code 137',
          'attempt 1: stop the old Jobs',
          'attempt 1: wait until the old pods are gone',
          'attempt 1: start',
          'attempt 1: run',
        ];
        for (const line of story) await page.locator('svg').getByText(line).first().waitFor();
        if (process.env.JOBSET_TEST_PICTURE) await photograph(page, process.env.JOBSET_TEST_PICTURE);

        await page.getByRole('tab', { name: 'User Metadata' }).click();
        await page.waitForURL(/user-metadata/);
        const { text, markup } = await currentDetails(page);
        expect(text).toMatch(/Running, attempt 1, 1 of 3 restarts used[^]*Waiting for 5 Jobs/);
        expect(text).toMatch(/driver: 1 Job, 1 active, 1 ready\s+workers: 4 Jobs, 4 active, 4 ready/);
        expect(text).toMatch(/train-workers-3 failed.*exit code 137/);
        // What a container or a user wrote stays text.
        expect(text).toContain(reason);
        expect(markup).toBe(0);

        await sendSignal(page, 'suspend');
        await run.untilSuspended();
        await untilState('Suspended');

        await sendSignal(page, 'resume');
        await run.untilCondition('Suspended', 'False');
        await run.untilReady();
        await untilState('Running');
      });
    }),
  300_000,
);
