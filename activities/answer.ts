/** Answers a client's request that came through Temporal, as far as the namespace is open to that. */
import { ApplicationFailure } from '@temporalio/activity';
import { KubeError } from '../kube/errors.js';
import type { Refusal, Request, RequestKind, Requests } from '../model/api/requests.js';
import type { JobSet } from '../model/api/types.js';
import { confirmStillAwaited } from './awaited.js';
import type { Task } from './context.js';
import { refuseNamespace } from './permission.js';
import { type AnyAnswer, answerRequest, refusalOf } from './requests.js';

const WRITES: RequestKind[] = ['apply', 'suspend', 'command', 'delete'];

export async function refuseTemporal(task: Task, namespace: string): Promise<Refusal | undefined> {
  return refuseNamespace(task, namespace) ?? (await task.openness.check(namespace, task.call).catch(asClosed)).closed;
}

function asClosed(error: unknown): { closed: Refusal; uid?: string } {
  return { closed: refusalOf(error) };
}

export async function answer(task: Task, request: Request): Promise<AnyAnswer> {
  if (request.kind === 'installation') return { output: await describeInstallation(task, request.input.namespace) };
  const namespace: unknown =
    request.kind === 'apply' ? request.input.manifest?.metadata?.namespace : request.input.namespace;
  const isEverywhere = namespace === undefined && (request.kind === 'list' || request.kind === 'watch');
  if (!isEverywhere && typeof namespace !== 'string') {
    throw ApplicationFailure.nonRetryable('the request names no namespace');
  }
  const refusal = isEverywhere ? undefined : await refuseTemporal(task, namespace as string);
  if (refusal) return { refusal };
  if (WRITES.includes(request.kind)) await confirmStillAwaited();
  const isOpen = ({ metadata }: JobSet): boolean => !isEverywhere || task.openness.isOpen(metadata.namespace);
  return answerRequest(task, request, 'temporal', isOpen);
}

async function describeInstallation(task: Task, namespace: string): Promise<Requests['installation']['output']> {
  const { taskQueue, namespaces, defaultController, defaults, hooks, receivers } = task.settings;
  // A client with a kubeconfig can do without the namespace's UID.
  const found = await task.openness.check(namespace, task.call).catch((error: unknown) => {
    if (!(error instanceof KubeError)) throw error;
    return { closed: { kind: 'cluster', message: error.explanation } as const };
  });
  return {
    settings: { taskQueue, namespaces, defaultController, defaults, hooks, receivers },
    crdIsOurs: task.ownership.crdIsOurs,
    ...found,
    closed: refuseNamespace(task, namespace) ?? found.closed,
  };
}
