/**
 * Tells a workflow what the worker's codec has found out about a start or a signal. A replay may have other keys, or
 * none, so each doubt is put in the history as a patch marker, and a replay goes by that alone.
 */
import type { Payload } from '@temporalio/common';
import { ApplicationFailure, patched, workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';
import { Mark } from '../model/api/access.js';
import { JOB_SET_WORKFLOW } from '../model/api/names.js';
import { isObject } from '../model/json.js';
import { newsSignal, REFUSED } from './messages.js';

/** Stands for the input of a signal that has not passed through the user's codec. */
export const PLAIN = Symbol('plain');
/** Follows news that no watcher has signed. */
export const UNSIGNED = Symbol('unsigned');

export const PLAIN_REFUSED = 'the workers have a codec, and take no request that has not passed through it';

export const PLAIN_START = {
  kind: 'notAllowed',
  message: `${PLAIN_REFUSED}; give the same --codec as they have`,
} as const;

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

/** For a fact that a replay could not work out again. */
function recordedFact(id: string, seemsSo: unknown): boolean {
  return (workflowInfo().unsafe.isReplaying || Boolean(seemsSo)) && patched(id);
}

/** Whether the run began with a Reset to the first task. */
export function wasReset(): boolean {
  return recordedFact('reset', workflowInfo().runId !== workflowInfo().originalExecutionRunId);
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
          const isJobSet = workflowInfo().workflowType === JOB_SET_WORKFLOW;
          const [first] = input.args;
          const manifest = isObject(first) ? first.manifest : undefined;
          // State may have been carried before the codec was turned on, and has a check of its own.
          const isCarried = isJobSet && isContinued() && !manifest;
          if (isCarried || !recordedFact('plain-start', input.headers[Mark.plain])) return next(input);
          // A run that is reset may be that old too, which its predecessor's history will show.
          if (isJobSet && isObject(first) && wasReset()) return next({ ...input, args: [{ ...first, plain: true }] });
          return Promise.reject(ApplicationFailure.nonRetryable(PLAIN_START.message, REFUSED, PLAIN_START));
        },
        handleSignal(input, next) {
          const { headers, signalName, args } = input;
          const number = signals++;
          if (recordedFact(`plain-${number}`, headers[Mark.plain])) return next({ ...input, args: [PLAIN] });
          const isNews = signalName === newsSignal.name && args.length > 0;
          const isUnsigned = isNews && recordedFact(`unsigned-${number}`, !headers[Mark.signed] || args.length > 1);
          return next(isUnsigned ? { ...input, args: [args[0], UNSIGNED] } : input);
        },
      },
    ],
  };
}
