/** One HTML file that needs no network. Whatever goes into `html` is text, unless `html` made it. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { TimeSplit } from '../../model/api/report.js';
import { percent, printable } from '../../model/text.js';
import { packageFile } from '../../worker/package-file.js';
import { SPLIT_NAMES, SPLIT_PARTS } from '../format/steps.js';
import { type Rows } from './figures.js';

export class Html {
  constructor(readonly markup: string) {}
}

type Content = Html | string | number | false | undefined | Content[];

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(markupOf).join('');
  if (content === false || content === undefined) return '';
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.map((part, i) => part + markupOf(values[i])).join(''));
}

export const asset = (name: string): string => readFileSync(packageFile(`dist/cli/report/${name}`), 'utf8');

/** The browser runs `script` and no other, and fetches nothing. */
export function page(title: string, body: Html, { script = '', style = '' } = {}): string {
  const hash = createHash('sha256').update(script).digest('base64');
  const policy = `default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'`;
  return [
    '<!doctype html><html lang="en"><meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="${policy}">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<title>${markupOf(title)}</title>`,
    `<style>${style}${asset('page.css')}</style>`,
    `<main>${body.markup}</main>`,
    script && `<script>${script}</script>`,
  ].join('\n');
}

export function figures(all: Record<string, string | false | undefined>): Html {
  const shown = Object.entries(all).map(
    ([name, value]) =>
      value &&
      html`<div>
        <dd>${value}</dd>
        <dt>${name}</dt>
      </div>`,
  );
  return html`<dl class="figures">${shown}</dl>`;
}

export function table({ title, header, rows }: Rows): Html {
  return html`<section>
    <h2>${title}</h2>
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            ${header.map((cell) => html`<th>${cell}</th>`)}
          </tr>
        </thead>
        <tbody>
          ${rows.map(
            (row) =>
              html`<tr>
                ${row.map((cell) => html`<td>${cell}</td>`)}
              </tr>`,
          )}
        </tbody>
      </table>
    </div>
  </section>`;
}

export function splitBar(title: string, split: Partial<TimeSplit>, format: (amount: number) => string): Html {
  const parts = SPLIT_PARTS.flatMap((part) => (split[part] ? { part, amount: split[part] } : []));
  const whole = parts.reduce((sum, { amount }) => sum + amount, 0);
  return html`<section>
    <h2>${title}</h2>
    <div class="bar">
      ${parts.map(({ part, amount }) => html`<i class="${part}" style="flex: ${amount / whole}"></i>`)}
    </div>
    <ul class="key">
      ${parts.map(({ part, amount }) => html`<li><i class="${part}"></i>${SPLIT_NAMES[part]} <b>${format(amount)}</b> <small>${percent(amount / whole)}</small></li>`)}
    </ul>
  </section>`;
}
