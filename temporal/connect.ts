/** The connection through which the library, the worker and the operator's commands all call Temporal. */
import { Client, Connection, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } from '@temporalio/client';
import { SetupError } from '../model/setup-error.js';
import { Grpc, hasGrpcCode, lacksNamespace, reasonOf } from './errors.js';
import { hideSecretsIn, secretsOf } from './secrets.js';
import type { TemporalSettings } from './settings.js';

const CALL_TIMEOUT_MS = 5000;

/**
 * Resolves once the server has answered for the namespace. Unlike `Connection.connect`, it fails at once on a closed
 * port, with the cause. The caller closes `connection`. The SDK's own `retries` cannot be cancelled.
 */
export async function connectTemporal(
  { connection: options, namespace, dataConverter }: TemporalSettings,
  { retries = true, signal = new AbortController().signal } = {},
): Promise<Client> {
  let connection: Connection | undefined;
  try {
    connection = Connection.lazy({
      ...options,
      // Left alone, gRPC waits up to two minutes between tries after a long outage.
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 2000 },
      // The usual ten tries outlast a call's deadline, which then stands in the error in place of the cause.
      interceptors: retries ? [makeGrpcRetryInterceptor(defaultGrpcRetryOptions({ maxAttempts: 5 }))] : [],
    });
    const client = new Client({ connection, namespace, dataConverter });
    signal.throwIfAborted();
    await client.withAbortSignal(signal, () => pingTemporal(client));
    return client;
  } catch (cause) {
    await connection?.close();
    signal.throwIfAborted();
    hideSecretsIn(cause, secretsOf(options));
    const message = connection
      ? explain(cause, options.address, namespace)
      : `cannot use Temporal's settings: ${reasonOf(cause)}`;
    throw new SetupError(message, { cause });
  }
}

export async function pingTemporal(client: Client): Promise<void> {
  await promptly(client, () => client.workflowService.describeNamespace({ namespace: client.options.namespace }));
}

export function promptly<T>(client: Client, call: () => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
  return client.withDeadline(Date.now() + timeoutMs, call);
}

function explain(error: unknown, address: string, namespace: string): string {
  const server = `Temporal at ${address}`;
  if (lacksNamespace(error)) return `${server} has no namespace "${namespace}": create it, or set TEMPORAL_NAMESPACE`;
  if (hasGrpcCode(error, Grpc.denied, Grpc.unauthenticated)) {
    return `${server} refused us (${reasonOf(error)}): check TEMPORAL_NAMESPACE, and TEMPORAL_API_KEY or the client certificate`;
  }
  const reason = hasGrpcCode(error, Grpc.late) ? `no answer in ${CALL_TIMEOUT_MS / 1000} s` : reasonOf(error);
  return `cannot reach ${server}: ${reason}; check TEMPORAL_ADDRESS and the TLS settings, or start \`jobset sandbox\``;
}
