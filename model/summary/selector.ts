/** Kubernetes' label selectors, for runs whose objects may be gone. */
type Labels = Readonly<Record<string, string>>;

const TERM =
  /^\s*(?:(!?)\s*([\w./-]+)|([\w./-]+)\s*(==?|!=)\s*([\w.-]*)|([\w./-]+)\s+(in|notin)\s*\(([\w.,\s-]*)\))\s*$/;

/** Undefined if the text is no selector. */
export function parseSelector(text: string): ((labels: Labels) => boolean) | undefined {
  const terms = (text.trim() ? text.split(/,(?![^(]*\))/) : []).map((term) => TERM.exec(term));
  if (terms.includes(null)) return undefined;
  const tests = terms.map((term) => {
    const [, not, alone, key, operator, value = '', ofSet, setOperator, set] = term ?? [];
    const name = alone ?? key ?? ofSet ?? '';
    const values = set?.split(',').map((each) => each.trim()) ?? [value];
    const isNegated = not === '!' || operator === '!=' || setOperator === 'notin';
    return (labels: Labels): boolean =>
      isNegated !== (Object.hasOwn(labels, name) && (alone !== undefined || values.includes(labels[name] ?? '')));
  });
  return (labels) => tests.every((test) => test(labels));
}
