/** The worker's settings, checked once at start-up. Nothing mistyped falls back to a default. */
import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import { closest, distance } from 'fastest-levenshtein';
import type { ActivitySettings } from '../activities/context.js';
import type { KubeOptions } from '../kube/client.js';
import type { KubeSource } from '../kube/config.js';
import { PREFIX } from '../model/api/names.js';
import { type Known, OPTION_NAMES, RECEIVER_NAME, type Options, writtenOptions } from '../model/api/options.js';
import type { HookTarget } from '../model/api/types.js';
import { parseDuration } from '../model/duration.js';
import { didYouMean } from '../model/validation/near-miss.js';
import { SettingsError } from '../temporal/settings.js';

/** As they were typed. */
export interface WorkerFlags extends KubeSource {
  taskQueue: string;
  namespaces?: string[];
  defaultController?: boolean;
  assignedOnly?: boolean;
  ownNamespace: string;
  default?: string[];
  recoveryHook?: string[];
  notify?: string[];
  kubeRate: string;
  kubeConcurrency: string;
  sweepInterval: string;
  maxHistoryEvents: string;
  http?: string;
  metrics?: string;
  logLevel: string;
}

export interface Endpoint {
  host: string;
  port: number;
}

export interface Settings {
  taskQueue: string;
  ownNamespace: string;
  kube: KubeOptions;
  activities: ActivitySettings;
  urls: Map<string, string>;
  sweepIntervalMs: number;
  http?: Endpoint;
  metrics?: Endpoint;
  logLevel: string;
}

/** Temporal terminates a workflow at 51,200 events, and a workflow may need a while to reach a place to continue. */
const MOST_HISTORY_EVENTS = 40_000;

export function readReceiversAndHooks({
  notify = [],
  recoveryHook = [],
}: Pick<WorkerFlags, 'notify' | 'recoveryHook'>): {
  urls: Map<string, string>;
  hooks: HookTarget[];
} {
  // A URL may have commas of its own.
  const urls = new Map(notify.flatMap((list) => list.split(/,(?=\s*[-\w.]+=)/)).map(receiver));
  return { urls, hooks: recoveryHook.flatMap((list) => list.split(',')).map(hook) };
}

export function readSettings(flags: WorkerFlags): Settings {
  const { urls, hooks } = readReceiversAndHooks(flags);
  const receivers = [...urls.keys()];
  return {
    taskQueue: flags.taskQueue,
    ownNamespace: flags.ownNamespace,
    kube: {
      kubeconfig: flags.kubeconfig,
      context: flags.context,
      rate: count('--kube-rate', flags.kubeRate),
      concurrency: count('--kube-concurrency', flags.kubeConcurrency),
    },
    activities: {
      taskQueue: flags.taskQueue,
      namespaces: flags.namespaces,
      defaultController: flags.defaultController ?? false,
      assignedOnly: flags.assignedOnly ?? false,
      defaults: defaults(flags.default ?? [], { hooks: hooks.map(({ name }) => name), receivers }),
      hooks,
      receivers,
      ownNamespace: flags.ownNamespace,
      maxHistoryEvents: count('--max-history-events', flags.maxHistoryEvents, MOST_HISTORY_EVENTS),
    },
    urls,
    sweepIntervalMs: interval('--sweep-interval', flags.sweepInterval),
    http: endpoint('--http', flags.http),
    metrics: endpoint('--metrics', flags.metrics),
    logLevel: flags.logLevel,
  };
}

function count(flag: string, text: string, most = 1_000_000): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
  throw new SettingsError(`${flag}: "${text}" is not a whole number from 1 to ${most}`);
}

function interval(flag: string, text: string): number {
  const ms = parseDuration(text);
  if (ms !== undefined && ms >= 100 && ms <= 3_600_000) return ms;
  throw new SettingsError(`${flag}: "${text}" is not a duration from 100ms to 1h, such as 30s`);
}

function endpoint(flag: string, text: string | undefined): Endpoint | undefined {
  if (text === undefined) return undefined;
  const [, v6, other, digits] = /^(?:\[(.+)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
  const host = other === 'localhost' ? '127.0.0.1' : other === '' ? everyAddress() : (v6 ?? other ?? '');
  const port = Number(digits);
  if (isIP(host) && port >= 1 && port <= 65535) return { host, port };
  throw new SettingsError(
    `${flag}: "${text}" is not an IP address and a port, such as 127.0.0.1:8080, or :8080 for all`,
  );
}

/** `::` takes both families, but a kernel without IPv6 refuses it. */
function everyAddress(): string {
  return process.platform !== 'linux' || existsSync('/proc/net/if_inet6') ? '::' : '0.0.0.0';
}

function hook(text: string): HookTarget {
  const [, name, taskQueue, workflowType] = /^([-\w.]+)=(.+)\/([^/]+)$/.exec(text.trim()) ?? [];
  if (name && name !== 'off' && taskQueue && workflowType) return { name, taskQueue, workflowType };
  throw new SettingsError(`--recovery-hook: "${text}" is not NAME=QUEUE/TYPE, such as check=ops/checkNodes`);
}

/** No message repeats what was given, which may be the secret. */
function receiver(text: string): [name: string, url: string] {
  const [, name = '', given = ''] = /^([^=]*)=(.*)$/s.exec(text.trim()) ?? [];
  if (!RECEIVER_NAME.test(name) || name === 'off')
    throw new SettingsError('--notify: give NAME=URL, with a name of letters, digits, "-", "_" and "."');
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new SettingsError(
      `--notify ${name}: the URL must begin with https:// or http://, and have no user or password`,
    );
  return [name, url.href];
}

function defaults(pairs: string[], known: Known): Options {
  const annotations = pairs
    // A pattern and a list may have commas of their own.
    .flatMap((list) => list.split(/(progress-pattern|notify|node-warnings)=/.test(list) ? /,(?=\s*[-\w./]+=)/ : ','))
    .map((pair) => {
      const [, key, value] = /^([^=]+)=(.*)$/.exec(pair.trim()) ?? [];
      if (!key) throw new SettingsError(`--default: "${pair}" is not option=value, such as restart-backoff=10s`);
      const name = key.replace(PREFIX, '');
      if (!OPTION_NAMES.includes(name)) {
        const hint = didYouMean(name, OPTION_NAMES) || `; there are ${OPTION_NAMES.join(', ')}`;
        throw new SettingsError(`--default: there is no option "${name}"${hint}`);
      }
      return [PREFIX + name, value ?? ''] as const;
    });
  const { options, problems } = writtenOptions(Object.fromEntries(annotations), known);
  if (problems.length === 0) return options;
  const optionAt = (path: string): string => path.slice(path.indexOf(PREFIX) + PREFIX.length).replace(/"]$/, '');
  throw new SettingsError(problems.map(({ path, message }) => `--default ${optionAt(path)}: ${message}`).join('\n'));
}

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

/** The other commands read these, so they may well be set in the shell that starts a worker. */
const OF_CLIENTS = ['JOBSET_NAMESPACE', 'JOBSET_VIA'];

/** Only near misses are refused: Kubernetes sets variables of its own for a Service called `jobset` or `temporal`. */
export function checkEnvironment(variables: string[], environment: NodeJS.ProcessEnv): void {
  const known = [...variables, ...TEMPORAL_VARIABLES];
  for (const name of Object.keys(environment)) {
    if (known.includes(name) || OF_CLIENTS.includes(name)) continue;
    const written = name.toUpperCase().replaceAll('-', '_');
    const meant = closest(written, known);
    // In a short name, two letters make another word.
    const slips = meant.length - meant.indexOf('_') > 6 ? 2 : 1;
    if (distance(written, meant) <= slips) throw new SettingsError(`${name} is not a setting; did you mean ${meant}?`);
  }
}
