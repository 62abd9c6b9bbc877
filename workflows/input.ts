/** Anyone may start or signal a workflow, with anything. A bad input fails it with the reason, and never wedges it. */
import { arrayFromPayloads, defaultPayloadConverter, type Payload } from '@temporalio/common';
import { ApplicationFailure, log, type WorkflowInterceptors } from '@temporalio/workflow';
import { isObject } from '../model/json.js';
import { quote } from '../model/validation/problems.js';
import { REFUSED } from './messages.js';

export function hasText(value: unknown, ...keys: string[]): boolean {
  return isObject(value) && keys.every((key) => typeof value[key] === 'string' && value[key] !== '');
}

export function wrongInput(input: unknown, wanted: string): string {
  const given = input === undefined ? 'there is none' : `it is ${quote(input, 200)}`;
  return `the input must be ${wanted}${isObject(input) ? '' : `, but ${given}`}`;
}

export function requireInput(input: unknown, fits: (input: unknown) => boolean, wanted: string): void {
  if (fits(input)) return;
  const message = wrongInput(input, wanted);
  throw ApplicationFailure.nonRetryable(message, REFUSED, { kind: 'notAllowed', message });
}

export function dropSignal(signal: string, why: string): void {
  log.warn(`dropped the signal ${quote(signal)}: ${why}`);
}

function faultOf(payloads: Payload[] | null | undefined): string | undefined {
  try {
    return void arrayFromPayloads(defaultPayloadConverter, payloads);
  } catch (error) {
    return `a payload that cannot be decoded (${(error as Error).message})`;
  }
}

/** The SDK decodes before any handler runs, and fails the workflow task for ever if it cannot. */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          input.activation.jobs = input.activation.jobs?.filter(
            ({ initializeWorkflow: start, signalWorkflow: signal }) => {
              const unreadable = start && faultOf(start.arguments);
              if (unreadable) start.arguments = [defaultPayloadConverter.toPayload(unreadable)];
              if (!signal) return true;
              const name = signal.signalName ?? '';
              const fault = name.startsWith('__temporal_') ? 'a name that Temporal reserves' : faultOf(signal.input);
              if (fault) dropSignal(name, `it has ${fault}`);
              return !fault;
            },
          );
          next(input);
        },
      },
    ],
  };
}
