/** The forms that Kubernetes asks of names and labels. Each says what is wrong with a string, if anything is. */
import { MAX_LABEL_LENGTH } from '../api/limits.js';
import { quote } from './problems.js';
import type { Format } from './shape.js';

const DNS_LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const DOMAIN = String.raw`${DNS_LABEL}(?:\.${DNS_LABEL})*`;
const LABEL_WORD = String.raw`[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?`;
const MAX_DOMAIN_LENGTH = 253;

function format(pattern: string, limit: number, rule: string): Format {
  const whole = new RegExp(`^(?:${pattern})$`);
  return (text) => {
    if (text.length > limit) return `${quote(text)} has ${text.length} characters; the limit is ${limit}`;
    return whole.test(text) ? undefined : `${quote(text)} ${rule}`;
  };
}

/** For a field in which the empty string asks for the default. */
export function orEmpty(otherwise: Format): Format {
  return (text) => (text === '' ? undefined : otherwise(text));
}

export const dns1035Label = format(
  `(?=[a-z])${DNS_LABEL}`,
  MAX_LABEL_LENGTH,
  'must be a DNS-1035 label: lower-case letters, digits and "-", from a letter to a letter or digit',
);

export const dnsLabel = format(
  DNS_LABEL,
  MAX_LABEL_LENGTH,
  'must be a DNS label: lower-case letters, digits and "-", with a letter or digit at each end',
);

export const labelValue = orEmpty(
  format(
    LABEL_WORD,
    MAX_LABEL_LENGTH,
    'must be a label value: letters, digits, "-", "_" and ".", with a letter or digit at each end',
  ),
);

export const labelKey = format(
  `(?:(?=[^/]{1,${MAX_DOMAIN_LENGTH}}/)${DOMAIN}/)?(?=.{1,${MAX_LABEL_LENGTH}}$)${LABEL_WORD}`,
  MAX_DOMAIN_LENGTH + 1 + MAX_LABEL_LENGTH,
  'must be a key such as "team" or "example.com/team", with at most 63 letters, digits, "-", "_" and "." after the domain',
);

export const annotationKey: Format = (key) => labelKey(key.toLowerCase());

export const managerName = format(
  `${DOMAIN}/[-A-Za-z0-9/._~%!$&'()*+,;=:]+`,
  MAX_LABEL_LENGTH,
  'must be a domain-prefixed path, such as "example.com/controller"',
);

export const ruleName = format(
  '[A-Za-z](?:[A-Za-z0-9_,:]*[A-Za-z0-9_])?',
  128,
  'must be letters, digits, "_", "," and ":", begin with a letter, and not end with "," or ":"',
);
