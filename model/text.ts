/** Phrases for messages, and the order of names. */

export function count(n: number, noun: string): string {
  return `${n} ${noun}${n === 1 ? '' : 's'}`;
}

/** Sorts `w-2` before `w-10`. */
export const compareNames: (a: string, b: string) => number = new Intl.Collator('en', { numeric: true }).compare;

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

export function listSome(items: string[], most: number): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown.replace(/, ([^,]*)$/, ' and $1');
}

/** Control characters but the tab, and the marks that turn the direction of text. */
const UNPRINTABLE = /(?!\t)[\p{Cc}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

/** Makes one line of another's text, which can then neither steer a terminal nor pass for a line of ours. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    if (character === '\n') return '\\n';
    return code > 0xff ? `\\u${code.toString(16).padStart(4, '0')}` : `\\x${code.toString(16).padStart(2, '0')}`;
  });
}

/** Keeps a user's text from being read as Markdown or HTML by the Temporal UI. */
export function escapeMarkdown(text: string): string {
  return printable(text.replace(/\s+/g, ' ')).replace(/[\\`*_[\]()<>|~#!&:@.]/g, '\\$&');
}

/** Rounded down, so that nothing short of all reads 100%. */
export const percent = (share: number | undefined): string =>
  share === undefined ? '-' : `${(Math.floor(share * 1000 + 1e-6) / 10).toFixed(1)}%`;
