/** Durations as Go, and so Kubernetes, writes them: `90s`, `1h30m`, `1.5h`. */

const UNITS = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const TERM = String.raw`(\d+(?:\.\d*)?|\.\d+)(${Object.keys(UNITS).join('|')})`;

/** Go counts nanoseconds in 64 bits, which makes about 292 years. */
const LONGEST = 2 ** 63 / 1e6;

/** Node fires a timer of more than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** In whole milliseconds, rounded away from zero; `undefined` if the text is no duration. */
export function parseDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[-+]/, '');
  if (unsigned === '0') return 0;
  let total = 0;
  let read = 0;
  for (const [term, amount, unit] of unsigned.matchAll(new RegExp(TERM, 'gy'))) {
    total += Number(amount) * UNITS[unit as keyof typeof UNITS];
    read += term.length;
  }
  if (read === 0 || read < unsigned.length || total > LONGEST) return undefined;
  // Rounding to nanoseconds first keeps the floating-point error of 1.1 * 1000 from adding a millisecond.
  const ms = Math.ceil(Number(total.toFixed(6)));
  return text.startsWith('-') && ms > 0 ? -ms : ms;
}

export function formatDuration(ms: number): string {
  const whole = Math.round(ms);
  if (whole < 0) return `-${formatDuration(-whole)}`;
  if (whole < UNITS.s) return whole === 0 ? '0s' : `${whole}ms`;
  const terms = {
    h: Math.floor(whole / UNITS.h),
    m: Math.floor((whole % UNITS.h) / UNITS.m),
    s: (whole % UNITS.m) / UNITS.s,
  };
  return Object.entries(terms)
    .map(([unit, amount]) => (amount > 0 ? `${amount}${unit}` : ''))
    .join('');
}
