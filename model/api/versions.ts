/** Resource versions, which may have more digits than a number holds. */

/** A number only in the histories and carried states of format 1. */
export type Version = string | number;

/** Orders two versions of one kind of object as Kubernetes says to: by length, and then by text. */
export function isOlder(version: Version, than: Version): boolean {
  const [a, b] = [String(version), String(than)];
  return a.length === b.length ? a < b : a.length < b.length;
}
