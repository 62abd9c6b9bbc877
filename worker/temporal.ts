/** The client through which the worker and the operator's commands call Temporal. */
import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
  type TLSConfig,
} from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import { hideSecretsIn, secretsOf } from '../model/secrets.js';
import { SetupError } from './errors.js';

export interface TemporalSettings {
  connection: { address: string; tls?: TLSConfig | boolean; apiKey?: string; metadata?: Record<string, string> };
  namespace: string;
  dataConverter: DataConverter;
}

export const Grpc = { invalidArgument: 3, notFound: 5, denied: 7, unimplemented: 12, unauthenticated: 16 } as const;

const CALL_TIMEOUT_MS = 5000;

/** A poll lasts a minute, and Temporal goes on listing a poller that died for five. */
const POLLER_SILENCE_MS = 75_000;

/** Resolves once the server has answered for the namespace. The caller closes `connection`. */
export async function connectTemporal({
  connection: options,
  namespace,
  dataConverter,
}: TemporalSettings): Promise<Client> {
  const connection = Connection.lazy({
    ...options,
    // Left alone, gRPC waits up to two minutes between tries after a long outage.
    channelArgs: { 'grpc.max_reconnect_backoff_ms': 2000 },
    // The usual ten tries outlast a call's deadline, which then stands in the error in place of the cause.
    interceptors: [makeGrpcRetryInterceptor(defaultGrpcRetryOptions({ maxAttempts: 5 }))],
  });
  const client = new Client({ connection, namespace, dataConverter });
  try {
    await pingTemporal(client);
    return client;
  } catch (cause) {
    await connection.close();
    hideSecretsIn(cause, secretsOf(options));
    throw new SetupError(explain(cause, options.address, namespace), { cause });
  }
}

export async function pingTemporal(client: Client): Promise<void> {
  await promptly(client, () => client.workflowService.describeNamespace({ namespace: client.options.namespace }));
}

export function promptly<T>(client: Client, call: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + CALL_TIMEOUT_MS, call);
}

/** The identities of the workers that have polled the task queue lately. */
export async function workersOf(client: Client, name: string): Promise<string[]> {
  const { pollers } = await promptly(client, () =>
    client.workflowService.describeTaskQueue({ namespace: client.options.namespace, taskQueue: { name } }),
  );
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds ?? 0) * 1000 < POLLER_SILENCE_MS)
    .map(({ identity }) => identity ?? 'unnamed');
}

export function hasGrpcCode(error: unknown, ...codes: number[]): boolean {
  return isGrpcServiceError(error) && codes.includes(error.code);
}

/** The server's own words, from under the SDK's wrappers. */
export function reasonOf(error: unknown): string {
  if (isGrpcServiceError(error))
    return error.details
      .replace(/^No connection established\. Last error: (Error: )?|\.? Resolution note: *$/g, '')
      .trim();
  if (!(error instanceof Error)) return String(error);
  return isGrpcServiceError(error.cause) ? reasonOf(error.cause) : error.message;
}

/** What goes wrong with a call that the server has answered is the decoding of a payload. */
export function codecHint(error: unknown): string {
  const unanswered = isGrpcServiceError(error) || isGrpcServiceError((error as Error).cause);
  return unanswered ? '' : "; --codec and its key must be those of the task queue's other workers";
}

function explain(error: unknown, address: string, namespace: string): string {
  if (hasGrpcCode(error, Grpc.notFound)) {
    return `Temporal at ${address} has no namespace "${namespace}": create it, or set TEMPORAL_NAMESPACE`;
  }
  if (hasGrpcCode(error, Grpc.denied, Grpc.unauthenticated)) {
    return `Temporal at ${address} refused us (${reasonOf(error)}): check TEMPORAL_NAMESPACE, and TEMPORAL_API_KEY or the client certificate`;
  }
  return `cannot reach Temporal at ${address} (${reasonOf(error)}): check TEMPORAL_ADDRESS and the TLS settings`;
}
