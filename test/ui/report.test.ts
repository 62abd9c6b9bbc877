import { expect, test } from '@jest/globals';
import { traceback } from '../support/gang.js';
import { onOwnSite } from '../support/harness.js';
import { stepping, unattended, untilStep, withGpus } from '../support/unattended.js';
import { browse } from './browser.js';

const MARKUP = `</script><img src=x onerror="document.title='run'"><a href="//example.com">'&amp;`;

test(
  'both pages need no network, keep markup as text, and fit a laptop and a phone',
  () =>
    onOwnSite({}, async ({ submit, jobset, namespace, site, until }) => {
      const run = await submit(unattended({ w: { ...stepping(), pod: withGpus(1) } }));
      await untilStep(run, 20);
      await run.fail('w', { log: traceback(`ValueError: ${MARKUP}`) });
      await run.untilAttempt(1);
      await run.untilReady();
      await run.handle.restart({ reason: MARKUP });
      await run.until(async () => (await run.status()).attempts[1]?.stepsRedone !== undefined);
      await run.succeed();
      await run.result();
      // A JobSet's name cannot hold markup, but whoever can reach Temporal can make up a run.
      const [startedAt, seconds] = [new Date().toISOString(), { running: 1 }];
      const summary = { uid: 'u', state: MARKUP, restarts: 0, startedAt, time: { asOf: startedAt, seconds } };
      await site.temporal.workflow.start('jobSet', {
        taskQueue: site.taskQueue,
        workflowId: `${site.taskQueue}/${namespace}/<img src=x>`,
        memo: { summary },
        searchAttributes: { JobSetNamespace: [namespace] },
      });
      const pageOf = async (...name: string[]) =>
        (await jobset(['report', ...name, '-n', namespace, '-o', 'html'])).stdout;
      await until('both runs are listed', async () => /Completed[^]*img src=x/.test(await pageOf()));

      await browse('http://nowhere.invalid', async (page) => {
        const troubles: string[] = [];
        page.on('request', (request) => troubles.push(request.url()));
        page.on('pageerror', ({ message }) => troubles.push(message));
        page.on('console', (message) => troubles.push(message.text()));
        for (const [name, html] of Object.entries({ run: await pageOf('js'), fleet: await pageOf() })) {
          for (const width of [1280, 375]) {
            await page.goto('about:blank');
            await page.setViewportSize({ width, height: 800 });
            await page.setContent(html);
            const text = await page.locator('main').innerText();
            expect(text).toContain(`ValueError: ${MARKUP}`);
            expect(text).toMatch(/[\d.]+%\s+Goodput/);
            expect(await page.locator('img, a').count()).toBe(0);
            expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(width);
            expect(await page.locator('#chart canvas').count()).toBe(name === 'run' ? 2 : 0);
            expect(await page.locator('#chart .mark').allInnerTexts()).toEqual(name === 'run' ? ['1', '2'] : []);
            const folder = process.env.JOBSET_TEST_PICTURES;
            if (folder) await page.screenshot({ path: `${folder}/${name}-${width}.png`, fullPage: true });
          }
        }
        expect(troubles).toEqual([]);
      });
    }),
  300_000,
);
