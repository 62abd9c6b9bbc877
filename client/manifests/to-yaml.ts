/** Writes JSON as YAML that kubectl reads back the same. The library's writer is too slow for 20,000 Jobs. */
import { isEmpty, isObject } from '../../model/json.js';
import { readPlain } from './scalars.js';

const PLAIN = /^(?:[A-Za-z_/]|--?[A-Za-z])(?:[\w./=@+-]|[:, ](?=[\w./=@+-])|,(?= \w))*$/;

/** Digits first, yet no number, time or date to any YAML reader: `4Gi`, `100s`, a hash. */
const PLAIN_AFTER_DIGITS = /^(?!0[box])\d[\da-f]*[a-df-z][a-z\d]*$/i;

/** What a literal block or a terminal would not keep as it is. JSON escapes only the first 32 of them. */
const UNSEEN = /[^\P{Cc}\n]|[\p{Cs}\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]/gu;

/** YAML allows no longer key without a `?` before it. */
const MAX_IMPLICIT_KEY = 1000;

export function toYaml(value: unknown): string {
  return `${write(value, '')}\n`;
}

/** The first line comes without its indentation, so that it can follow a dash. */
function write(value: unknown, indent: string): string {
  if (Array.isArray(value)) {
    return value.map((item) => `- ${write(item, `${indent}  `)}`).join(`\n${indent}`) || '[]';
  }
  if (isObject(value)) {
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    return fields.map(([key, field]) => writeField(key, field, indent)).join(`\n${indent}`) || '{}';
  }
  if (typeof value !== 'string') return JSON.stringify(value) ?? 'null';
  return (indent && literalBlock(value, indent)) || oneLine(value);
}

function writeField(key: string, value: unknown, indent: string): string {
  const name = oneLine(key);
  const head = name.length > MAX_IMPLICIT_KEY ? `? ${name}\n${indent}:` : `${name}:`;
  const inner = Array.isArray(value) ? indent : `${indent}  `;
  const below = typeof value === 'object' && value !== null && !isEmpty(value);
  return `${head}${below ? `\n${inner}` : ' '}${write(value, inner)}`;
}

function oneLine(text: string): string {
  const plain = text.length < MAX_IMPLICIT_KEY && (PLAIN.test(text) || PLAIN_AFTER_DIGITS.test(text));
  if (plain && readPlain(text) === text) return text;
  return JSON.stringify(text).replace(UNSEEN, (unseen) => `\\u${unseen.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function literalBlock(text: string, indent: string): string | undefined {
  if (!text.includes('\n') || /^\s|\s\n$|[^\S\n]$/.test(text) || text.search(UNSEEN) >= 0) return undefined;
  const lines = text.replace(/\n$/, '').split('\n');
  return [text.endsWith('\n') ? '|' : '|-', ...lines.map((line) => line && indent + line)].join('\n');
}
