/** Keeps credentials out of errors and logs, since a server or a library may quote one. */
import type { TemporalSettings } from './settings.js';

const HIDDEN = '[hidden]';

/** Shorter values, such as a header's `true`, would blank out ordinary words. */
const SHORTEST_SECRET = 8;

/** The API key sets `temporal-namespace`, which is no secret. Any other header may be one. */
export function secretsOf({ apiKey = '', metadata = {} }: Partial<TemporalSettings['connection']>): string[] {
  const headers = Object.entries(metadata).filter(([name]) => name !== 'temporal-namespace');
  return [apiKey, ...headers.flatMap(([, value]) => [value, value.replace(/^\w+ /, '')])];
}

/** Also hides the user and the password of a URL. */
export function hideSecrets(text: string, secrets: string[]): string {
  return secrets
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text)
    .replace(/(:\/\/)[^/\s"\\]+@/g, `$1${HIDDEN}@`);
}

/** Changes an error and its causes in place, since whoever catches it may print them whole. */
export function hideSecretsIn(error: unknown, secrets: string[]): void {
  if (typeof error !== 'object' || error === null) return;
  const texts = error as Record<string, unknown>;
  for (const key of ['message', 'stack', 'details']) {
    const text = texts[key];
    if (typeof text === 'string' && hideSecrets(text, secrets) !== text) texts[key] = hideSecrets(text, secrets);
  }
  hideSecretsIn(texts.cause, secrets);
}
