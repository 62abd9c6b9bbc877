/** Sets of indexes as Kubernetes writes them: `0-3,7`. */

export function toRanges(indexes: Iterable<number>): string {
  const runs: [number, number][] = [];
  for (const index of [...new Set(indexes)].sort((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last?.[1] === index - 1) last[1] = index;
    else runs.push([index, index]);
  }
  return runs.map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`)).join(',');
}

/** Leaves out indexes from `end` on, so that the size of the set does not depend on the text. */
export function fromRanges(ranges: string | undefined, end: number): Set<number> {
  const indexes = new Set<number>();
  for (const [, from, to = from] of (ranges ?? '').matchAll(/(\d+)(?:-(\d+))?/g)) {
    for (let index = Number(from); index <= Math.min(Number(to), end - 1); index++) indexes.add(index);
  }
  return indexes;
}
