/** Finding the word that a typo was meant to be. */
import { distance } from 'fastest-levenshtein';
import { quote } from './problems.js';

export function nearMiss(
  word: string,
  known: Iterable<string>,
  tolerance = Math.max(2, Math.floor(word.length / 4)),
): string | undefined {
  let best: string | undefined;
  // A word that has to be replaced whole is near nothing.
  let least = Math.min(tolerance + 1, word.length);
  for (const candidate of known) {
    if (Math.abs(candidate.length - word.length) >= least) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

/** The end of a message, or nothing if no known word is near. */
export function didYouMean(word: string, known: Iterable<string>): string {
  const meant = nearMiss(word, known);
  return meant === undefined ? '' : `; did you mean ${quote(meant)}?`;
}
