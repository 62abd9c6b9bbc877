/** What the proxy can do to a request. */
import type { Fault } from './proxy.js';

const turnDown =
  (code: number, reason: string, headers = {}): Fault =>
  ({ answer }) => {
    const status = { kind: 'Status', status: 'Failure', code, reason, message: `injected fault: ${reason}` };
    answer({ code, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(status) });
  };

/** The faults that need no timing, by name. */
export const FAULTS = {
  refused: turnDown(403, 'Forbidden'),
  'answered with 409': turnDown(409, 'Conflict'),
  'answered with 429': turnDown(429, 'TooManyRequests', { 'retry-after': '1' }),
  'answered with 503': turnDown(503, 'ServiceUnavailable'),
  dropped: ({ hangUp }) => hangUp(),
  'stored, with its reply lost': ({ forward, hangUp }) => forward().then(hangUp),
  'stored, but answered with 500': (exchange) =>
    exchange.forward().then(() => turnDown(500, 'InternalError')(exchange)),
} satisfies Record<string, Fault>;

/** The worker is told that the request timed out, and it reaches the API server after all when `moment` comes. */
export const landsLate =
  (moment: () => Promise<unknown>): Fault =>
  (exchange) => {
    turnDown(504, 'Timeout')(exchange);
    return exchange.forwardAfter(moment());
  };

/** The request reaches nobody, and its connection stays open. */
export const hangs: Fault = () => undefined;
