// The least that Temporal can be asked to do.
import { condition, defineSignal, proxyActivities, setHandler } from '@temporalio/workflow';

const { nothing, createJob } = proxyActivities({ startToCloseTimeout: '1m' });

export async function empty() {
  await nothing();
}

export async function relay(count) {
  const names = [];
  setHandler(defineSignal('next'), (name) => void names.push(name));
  for (let i = 0; i < count; i++) {
    await condition(() => names.length > i);
    await createJob(names[i]);
  }
}
