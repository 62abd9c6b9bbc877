/** Phrases for messages. */

export function count(n: number, noun: string): string {
  return `${n} ${noun}${n === 1 ? '' : 's'}`;
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

export function listSome(items: string[], most: number): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown.replace(/, ([^,]*)$/, ' and $1');
}

/** Keeps a user's text from being read as Markdown or HTML by the Temporal UI. */
export function escapeMarkdown(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[\\`*_[\]()<>|~#!&:@.]/g, '\\$&');
}
