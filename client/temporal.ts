/** Calls to Temporal: each can be aborted, has a time limit, and fails with one of our errors. */
import { setMaxListeners } from 'node:events';
import { Client, Connection } from '@temporalio/client';
import { type PayloadCodec, ValueError } from '@temporalio/common';
import pLimit from 'p-limit';
import type { Requests } from '../model/api/requests.js';
import { SetupError } from '../model/setup-error.js';
import { connectTemporal } from '../temporal/connect.js';
import { Grpc, grpcErrorOf, hasGrpcCode, lacksNamespace, PASSING_CODES, reasonOf } from '../temporal/errors.js';
import { hideSecretsIn, secretsOf } from '../temporal/secrets.js';
import { loadTemporalSettings, SettingsError, type TemporalSource } from '../temporal/settings.js';
import { type Abortable, scopeOf, sleep, untilAborted, within } from './abort.js';
import type { OwnCluster } from './cluster.js';
import { invalid, JobSetConnectionError, JobSetError, JobSetNoWorkerError } from './errors.js';

/** A failure to get through that may well pass. */
export class Outage extends JobSetConnectionError {}

export interface CallOptions extends Abortable {
  /** For each try. `Infinity` suits a long poll, whose connection gRPC's keep-alive watches over. */
  timeoutMs?: number;
  /** Give 1 for a call that is not safe to repeat. */
  tries?: number;
}

export interface OutageListener {
  /** Called when a wait or a watch loses Temporal, the workers or the cluster, and begins to wait for them. */
  onOutage?: (error: JobSetError) => void;
}

const CALL_TIMEOUT_MS = 15_000;

export class Temporal {
  /** Each request is a workflow, and hundreds at once would time out together. */
  readonly requests = pLimit(32);
  /** What the workers last said of themselves and of each namespace. */
  readonly installations = new Map<string, { answer: Promise<Requests['installation']['output']>; at: number }>();
  readonly client: Client;
  /** Absent if requests go through a worker. */
  readonly cluster?: OwnCluster;
  readonly hasCodec: boolean;
  private readonly closing = new AbortController();

  constructor(
    client: Client,
    readonly taskQueue: string,
    private readonly options: OutageListener & {
      ownsConnection?: boolean;
      secrets?: string[];
      cluster?: OwnCluster;
    } = {},
  ) {
    const { cluster } = options;
    const { loadedDataConverter: converter, ...settings } = client.options;
    const dataConverter = cluster && { ...converter, payloadCodecs: [cluster.codec, ...converter.payloadCodecs] };
    this.client = dataConverter ? new Client({ ...settings, connection: client.connection, dataConverter }) : client;
    this.cluster = cluster;
    this.hasCodec = converter.payloadCodecs.length > 0;
    setMaxListeners(0, this.closing.signal);
  }

  static async connect(
    source: TemporalSource & Abortable & OutageListener,
    taskQueue: string,
    cluster?: OwnCluster,
  ): Promise<Temporal> {
    try {
      const settings = await loadTemporalSettings(source);
      const dataConverter = { payloadCodecs: (settings.dataConverter.payloadCodecs ?? []).map(explaining) };
      const client = await connectTemporal({ ...settings, dataConverter }, { retries: false, signal: source.signal });
      const secrets = secretsOf(settings.connection);
      return new Temporal(client, taskQueue, { ownsConnection: true, secrets, onOutage: source.onOutage, cluster });
    } catch (error) {
      if (error instanceof SettingsError) throw invalid(error.message);
      throw error instanceof SetupError ? new JobSetConnectionError(error.message, { cause: error.cause }) : error;
    }
  }

  async call<T>(work: (client: Client) => Promise<T>, options: CallOptions = {}): Promise<T> {
    const { timeoutMs = CALL_TIMEOUT_MS, tries = 5 } = options;
    const scope = this.scope(options.signal);
    const silence = new Outage(`cannot reach ${this.title}: no answer in ${timeoutMs / 1000} s`);
    const once = (signal: AbortSignal): Promise<T> =>
      Promise.race([untilAborted(signal), this.client.withAbortSignal(signal, () => work(this.client))]);
    try {
      for (let tried = 1; ; tried++) {
        try {
          return await within(timeoutMs, scope.signal, () => silence, once);
        } catch (cause) {
          scope.signal.throwIfAborted();
          const error = this.translate(cause);
          if (!(error instanceof Outage) || error === silence || tried >= tries) throw error;
          await sleep(100 * 2 ** tried, scope.signal);
        }
      }
    } finally {
      scope.abort();
    }
  }

  /** Repeats `work` for as long as Temporal, the workers or the cluster are away. */
  async patiently<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await work();
      } catch (error) {
        signal?.throwIfAborted();
        if (!(error instanceof Outage || error instanceof JobSetNoWorkerError)) throw error;
        if (failures === 0) this.options.onOutage?.(error);
        // Each look for a worker leaves a workflow in the UI, so those are made seldom.
        await this.sleep(Math.min(250 * 2 ** failures, error instanceof Outage ? 2000 : 30_000), signal);
      }
    }
  }

  /** A pause that closing the client cuts short. */
  async sleep(ms: number, signal?: AbortSignal): Promise<void> {
    const scope = this.scope(signal);
    await sleep(ms, scope.signal).finally(() => scope.abort());
  }

  /** Aborts with `signal`, and when the client is closed. */
  scope(signal?: AbortSignal): AbortController {
    return scopeOf(signal, this.closing.signal);
  }

  async close(): Promise<void> {
    this.closing.abort(new JobSetError('the client is closed'));
    this.cluster?.close();
    if (this.options.ownsConnection) await this.client.connection.close();
  }

  private get title(): string {
    const { connection } = this.client;
    return connection instanceof Connection ? `Temporal at ${connection.options.address}` : 'Temporal';
  }

  /** Leaves alone what tells of a workflow, such as its failure or that it is not found. */
  private translate(cause: unknown): unknown {
    const grpc = grpcErrorOf(cause);
    if (grpc) hideSecretsIn(cause, this.options.secrets ?? []);
    if (lacksNamespace(cause)) {
      const message = `${this.title} has no namespace "${this.client.options.namespace}"; check TEMPORAL_NAMESPACE`;
      return new JobSetConnectionError(message, { cause });
    }
    if (cause instanceof ValueError && cause.message.startsWith('Unknown encoding')) return undecodable(cause);
    if (!grpc) return cause;
    const reason = reasonOf(cause);
    if (PASSING_CODES.includes(grpc.code)) return new Outage(`cannot reach ${this.title}: ${reason}`, { cause });
    const Refused = hasGrpcCode(cause, Grpc.denied, Grpc.unauthenticated) ? JobSetConnectionError : JobSetError;
    return new Refused(`${this.title} refused the request: ${reason}`, { cause });
  }
}

function undecodable(cause: unknown): JobSetError {
  const message = `cannot decode the worker's answer (${reasonOf(cause)}); give the same --codec as the workers have`;
  return new JobSetError(message, { cause });
}

/** What a codec throws at another's payload, as with the wrong key, does not say that a codec threw it. */
function explaining(codec: PayloadCodec): PayloadCodec {
  return {
    encode: (...args) => codec.encode(...args),
    decode: async (...args) => {
      try {
        return await codec.decode(...args);
      } catch (cause) {
        throw undecodable(cause);
      }
    },
  };
}
