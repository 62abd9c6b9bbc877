/** What an error of Temporal's SDK means. */
import { isGrpcServiceError, NamespaceNotFoundError } from '@temporalio/client';

export const Grpc = {
  invalidArgument: 3,
  late: 4,
  notFound: 5,
  denied: 7,
  unimplemented: 12,
  unauthenticated: 16,
} as const;

/** gRPC's CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED, INTERNAL and UNAVAILABLE. */
export const PASSING_CODES = [1, 2, 4, 8, 10, 13, 14];

/** The gRPC error at the root of `error`, however often it was wrapped. */
export function grpcErrorOf(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  const cause = (error as Error | undefined)?.cause;
  return cause ? grpcErrorOf(cause) : undefined;
}

export function hasGrpcCode(error: unknown, ...codes: number[]): boolean {
  return codes.includes(grpcErrorOf(error)?.code ?? 0);
}

export function lacksNamespace(error: unknown): boolean {
  return error instanceof NamespaceNotFoundError || /^Namespace .* not found/.test(grpcErrorOf(error)?.details ?? '');
}

/** The server's own words, from under the SDK's wrappers. */
export function reasonOf(error: unknown): string {
  const text = grpcErrorOf(error)?.details ?? (error instanceof Error ? error.message : String(error));
  return text.replace(/^No connection established\. Last error: (Error: )?|\.? Resolution note:.*/gs, '').trim();
}

/** What goes wrong with a call that the server has answered is the decoding of a payload. */
export function codecHint(error: unknown): string {
  return grpcErrorOf(error) ? '' : "; --codec and its key must be those of the task queue's other workers";
}
