// Workflows such as a user would write.
import {
  ApplicationFailure,
  condition,
  defineSignal,
  makeContinueAsNewFunc,
  proxyActivities,
  setHandler,
} from '@temporalio/workflow';

export { runJobSet } from 'temporal-jobset/workflow';

/** A recovery hook. What it answers is in its JobSet's name. */
export async function check({ name, attempt: { cause } }) {
  if (name === 'throws') throw ApplicationFailure.nonRetryable('the pager is down');
  if (name === 'babbles') return { action: 'retry' };
  if (name === 'holds' || name === 'fails')
    return { action: name.slice(0, -1), message: `exit code ${cause.exitCode}` };
  let go = false;
  setHandler(defineSignal('go'), () => void (go = true));
  await condition(() => go);
  return { avoidNodes: [cause.node] };
}

// And two that a user should not get away with.

export const callActivity = (taskQueue, name, input) =>
  proxyActivities({ taskQueue, startToCloseTimeout: '1m' })[name](input);

export const continueAsJobSet = (taskQueue, input) =>
  makeContinueAsNewFunc({ taskQueue, workflowType: 'jobSet' })(input);
