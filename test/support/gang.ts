/** For tests in which the ranks of a gang lose one of their number. */
import { COMPLETION_INDEX } from '../../model/api/names.js';
import { pods } from '../../model/api/resources.js';
import { prefixed, SANDBOX } from './manifests.js';
import type { Run } from './run.js';

export const traceback = (error: string) =>
  `Traceback (most recent call last):\n  File "/app/fit.py", line 31, in <module>\n${error}\n`;
export const LOST_PEER = traceback(
  'RuntimeError: [gloo/transport/tcp/pair.cc:544] Connection closed by peer [10.0.0.7]:4100',
);
export const TIMED_OUT = traceback(
  'RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 1800000ms for recv operation to complete',
);

export const failsOnDisruption = {
  podFailurePolicy: { rules: [{ action: 'FailJob', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }] },
};

export const free = (...onJobFailureReasons: string[]) => ({
  name: 'free',
  action: 'RestartJobSetAndIgnoreMaxRestarts',
  onJobFailureReasons,
});

export const rank = (run: Run, index: number) =>
  run.pods().find(({ metadata }) => metadata.labels[COMPLETION_INDEX] === String(index));

/** Sets the simulation's annotations on one pod. */
export const steer = ({ scene }: Run, { metadata }, how: object) =>
  scene.kube.patch(pods, metadata, 'merge', { metadata: { annotations: prefixed(SANDBOX, how) } });

export function evict({ scene }: Run, { metadata: { namespace, name } }) {
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
  return scene.kube.request('POST', `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, eviction);
}

export function failForPeer(run: Run, pod, log = LOST_PEER) {
  run.scene.harms.push({ reason: 'LostPeer', pod: pod.metadata.name });
  return steer(run, pod, { log, 'run-for': '0s', 'exit-code': 1 });
}

/** The verdict on the first attempt, once it passes `check`. */
export function untilVerdict(run: Run, check: (cause) => unknown = ({ kind }) => kind) {
  return run.until(
    async () => {
      const cause = (await run.status()).attempts[0]?.cause;
      return cause && check(cause) ? cause : undefined;
    },
    `the verdict passes ${String(check)}`,
  );
}
