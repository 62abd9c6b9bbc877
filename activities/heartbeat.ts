import { setMaxListeners } from 'node:events';
import { ApplicationFailure, Context } from '@temporalio/activity';
import type { CallOptions } from '../kube/client.js';

const BEAT_MS = 1000;
const STALL_MS = 5000;

/**
 * Runs `work` as the current activity, with heartbeats. A process that stood still has lost the activity to
 * another worker without knowing it yet, so from then on `call` lets no request out.
 */
export async function withHeartbeat<T>(work: (call: CallOptions & { signal: AbortSignal }) => Promise<T>): Promise<T> {
  const context = Context.current();
  const stalled = new AbortController();
  const signal = AbortSignal.any([context.cancellationSignal, stalled.signal]);
  setMaxListeners(0, signal);

  let beatAt = performance.now();
  const checkPulse = (): void => {
    if (performance.now() - beatAt > STALL_MS) stalled.abort(new Error('the worker stood still for too long'));
  };
  const timer = setInterval(() => {
    checkPulse();
    beatAt = performance.now();
    if (!context.info.isLocal) context.heartbeat();
  }, BEAT_MS);
  const before = (): Promise<void> => {
    checkPulse();
    return signal.aborted ? Promise.reject(signal.reason as Error) : Promise.resolve();
  };

  try {
    return await work({ signal, before, lane: context.info.workflowExecution?.workflowId });
  } catch (error) {
    if (context.cancellationDetails?.workerShutdown !== true) throw error;
    // Reported as a failure it is retried at once, on another worker. As a cancellation it might have to time out.
    throw ApplicationFailure.create({ message: 'the worker is stopping', type: 'HandedOver', category: 'BENIGN' });
  } finally {
    clearInterval(timer);
  }
}
