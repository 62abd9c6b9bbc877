/** Catches a mistyped variable, which would otherwise leave its setting at the default without a word. */
import { closest, distance } from 'fastest-levenshtein';
import { SettingsError } from '../temporal/settings.js';

const TEMPORAL_VARIABLES = [
  'ADDRESS',
  'NAMESPACE',
  'API_KEY',
  'PROFILE',
  'CONFIG_FILE',
  'TLS',
  'TLS_SERVER_NAME',
  'TLS_DISABLE_HOST_VERIFICATION',
  ...['CLIENT_CERT', 'CLIENT_KEY', 'SERVER_CA_CERT'].flatMap((what) => [`TLS_${what}_PATH`, `TLS_${what}_DATA`]),
].map((name) => `TEMPORAL_${name}`);

/** The other commands read it, so it may well be set in the shell that starts a worker. */
const CLIENT_NAMESPACE = 'JOBSET_NAMESPACE';

/** Only near misses are refused: Kubernetes sets variables of its own for a Service called `jobset` or `temporal`. */
export function checkEnvironment(variables: string[], environment: NodeJS.ProcessEnv): void {
  const known = [...variables, ...TEMPORAL_VARIABLES];
  for (const name of Object.keys(environment)) {
    if (known.includes(name) || name === CLIENT_NAMESPACE) continue;
    const written = name.toUpperCase().replaceAll('-', '_');
    const meant = closest(written, known);
    // In a short name, two letters make another word.
    const slips = meant.length - meant.indexOf('_') > 6 ? 2 : 1;
    if (distance(written, meant) <= slips) throw new SettingsError(`${name} is not a setting; did you mean ${meant}?`);
  }
}
