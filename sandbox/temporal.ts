/** How the Temporal development server is run. */
import { SearchAttribute, searchAttributeType } from '../model/api/names.js';
import { LOOPBACK, type Ports } from './ports.js';
import type { ServiceSpec } from './service.js';

export function temporal(program: string, ports: Ports, database: string): ServiceSpec {
  const attributes = Object.values(SearchAttribute);
  return {
    name: 'temporal',
    program,
    args: [
      ...['server', 'start-dev', '--disable-config-file', '--log-level=error'],
      ...[`--ip=${LOOPBACK}`, `--port=${ports.temporal}`, `--ui-port=${ports.ui}`, `--db-filename=${database}`],
      // These three make a file-backed server several times as fast.
      '--sqlite-pragma=journal_mode=WAL',
      '--sqlite-pragma=synchronous=NORMAL',
      '--dynamic-config-value=history.transferProcessorMaxPollRPS=1000',
      // A worker that freezes keeps its polls open, and each swallows a task until it expires.
      '--dynamic-config-value=matching.longPollExpirationInterval="5s"',
      ...attributes.map((name) => `--search-attribute=${name}=${searchAttributeType(name)}`),
    ],
    env: { TEMPORAL_VERSION_CHECK_DISABLED: 'true' },
    // Asking through the UI shows that it is up too.
    ready: async () => {
      const url = `http://${LOOPBACK}:${ports.ui}/api/v1/namespaces/default/search-attributes`;
      const answer = await fetch(url, { signal: AbortSignal.timeout(5000) })
        .then((response) => response.text())
        .catch(() => '');
      return attributes.every((name) => answer.includes(`"${name}"`));
    },
    graceMs: 2000,
  };
}
