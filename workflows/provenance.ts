/**
 * Tells a workflow what the worker's codec has found out about a start or a signal. A replay may have other keys, or
 * none, so each doubt is put in the history as a patch marker, and a replay goes by that alone.
 */
import type { Payload } from '@temporalio/common';
import { ApplicationFailure, patched, workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';
import { isObject } from '../model/json.js';
import { JOB_SET_WORKFLOW, Mark, newsSignal, REFUSED } from './messages.js';

/** Stands for the input of a signal that has not passed through the user's codec. */
export const PLAIN = Symbol('plain');
/** Follows news that no watcher has signed. */
export const UNSIGNED = Symbol('unsigned');

export const PLAIN_REFUSED = 'the workers have a codec, and take no request that has not passed through it';

/** A retry and a cron run continue a run too, but with its own input. */
export function isContinued(): boolean {
  const { continuedFromExecutionRunId, attempt, cronSchedule } = workflowInfo();
  return continuedFromExecutionRunId !== undefined && attempt === 1 && !cronSchedule;
}

/** Only headers reach the later interceptors beside the decoded input. */
function marksOf(payloads: Payload[] | null | undefined): Record<string, Payload> {
  const isMarked = (mark: string): boolean => payloads?.some(({ metadata }) => metadata?.[mark]) ?? false;
  return Object.fromEntries(Object.values(Mark).flatMap((mark) => (isMarked(mark) ? [[mark, {}]] : [])));
}

function isDoubted(id: string, seemsSo: unknown): boolean {
  return (workflowInfo().unsafe.isReplaying || Boolean(seemsSo)) && patched(id);
}

export function interceptors(): WorkflowInterceptors {
  let signals = 0;
  return {
    internals: [
      {
        activate(input, next) {
          for (const { initializeWorkflow: start, signalWorkflow: signal } of input.activation.jobs ?? []) {
            if (start) start.headers = marksOf(start.arguments);
            if (signal) signal.headers = marksOf(signal.input);
          }
          next(input);
        },
      },
    ],
    inbound: [
      {
        execute(input, next) {
          const [first] = input.args;
          // State may have been carried before the codec was turned on, and has a check of its own.
          const isCarried =
            workflowInfo().workflowType === JOB_SET_WORKFLOW && isContinued() && isObject(first) && 'carried' in first;
          if (isCarried || !isDoubted('plain-start', input.headers[Mark.plain])) return next(input);
          const message = `${PLAIN_REFUSED}; give the same --codec as they have`;
          return Promise.reject(ApplicationFailure.nonRetryable(message, REFUSED, { kind: 'notAllowed', message }));
        },
        handleSignal(input, next) {
          const { headers, signalName, args } = input;
          const number = signals++;
          // A worker of format 1, beside ours during an upgrade, drops what it cannot decode.
          if (headers[Mark.sealed] && !patched('closed-namespaces')) return Promise.resolve();
          if (isDoubted(`plain-${number}`, headers[Mark.plain])) return next({ ...input, args: [PLAIN] });
          const isNews = signalName === newsSignal.name && args.length > 0;
          const isUnsigned = isNews && isDoubted(`unsigned-${number}`, !headers[Mark.signed] || args.length > 1);
          return next(isUnsigned ? { ...input, args: [args[0], UNSIGNED] } : input);
        },
      },
    ],
  };
}
