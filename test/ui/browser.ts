/** A headless Chromium that talks to one server and no other. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, type Page } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

function findChromium() {
  const onPath = (process.env.PATH ?? '').split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find((file) => existsSync(file));
  if (!found) throw new Error('there is no Chromium on PATH: install it, or set CHROMIUM to its path');
  return found;
}

export async function browse(origin: string, use: (page: Page) => Promise<void>) {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
  try {
    const page = await browser.newPage({ baseURL: origin, viewport: { width: 1280, height: 1000 } });
    page.setDefaultTimeout(60_000);
    await page.context().route(
      (url) => url.origin !== origin,
      (route) => route.abort(),
    );
    await use(page);
  } finally {
    await browser.close();
  }
}
