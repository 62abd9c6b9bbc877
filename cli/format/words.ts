/** Times and states, in few words. */
import type { Colors } from '../terminal.js';

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** Such as `45s`, `3m20s` or `14d`: two units while the first is small. */
export function span(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  for (const [i, [unit, size]] of UNITS.entries()) {
    if (seconds < size * 2 && size > 1) continue;
    const whole = Math.floor(seconds / size);
    const [nextUnit, nextSize] = UNITS[i + 1] ?? [];
    const rest = whole < 10 && nextSize ? Math.floor((seconds % size) / nextSize) : 0;
    return `${whole}${unit}${rest > 0 ? `${rest}${nextUnit}` : ''}`;
  }
  return '0s';
}

export function age(time: string | undefined, now: number): string {
  return time ? span(now - Date.parse(time)) : '<unknown>';
}

/** Colours text by a state of a JobSet or of a Job. */
export function paint(colors: Colors, state: string, text = state): string {
  if (/^(completed|succeeded)$/i.test(state)) return colors.green(text);
  if (/^(failed|deleted)$/i.test(state)) return colors.red(text);
  return /^(running|ready)$/i.test(state) ? colors.cyan(text) : colors.yellow(text);
}
