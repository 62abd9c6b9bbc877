import type { JobSpec } from '../api/kubernetes.js';

/** Whether the first rule of a Job's `podFailurePolicy` that matches the exit gives up on the Job or the index. */
export function isFatalExit(policy: JobSpec['podFailurePolicy'], container: string, exitCode: number): boolean {
  const rule = policy?.rules.find(
    ({ onExitCodes: codes }) =>
      codes &&
      (codes.containerName ?? container) === container &&
      codes.values.includes(exitCode) === (codes.operator === 'In'),
  );
  return rule?.action === 'FailJob' || rule?.action === 'FailIndex';
}
