/** examples/training in a sandbox, through kubectl and `jobset` alone. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { SandboxOptions } from '../../sandbox/sandbox.js';
import { JOBSET_BIN } from '../support/programs.js';

export const EXAMPLE = fileURLToPath(new URL('../../examples/training/jobset.yaml', import.meta.url));
const PATIENCE_MS = 300_000;

export async function startTraining(options: SandboxOptions) {
  // The built one, which finds the package's files from where it stands.
  const { startSandbox, temporalEnv } = await import(new URL('../../dist/sandbox/sandbox.js', import.meta.url).href);
  const { info, stop } = await startSandbox(options);
  const env = { ...process.env, ...temporalEnv(info), KUBECONFIG: info.kubeconfig };
  const run = (program: string, args: string[]) =>
    execFileSync(program, args, { env, encoding: 'utf8', stdio: 'pipe' });
  const kubectl = (...args: string[]) => run(join(info.bin, 'kubectl'), ['--cache-dir', info.dir, ...args]);
  const jobset = (...args: string[]) => run(process.execPath, [JOBSET_BIN, ...args]);

  /** Of a pod that restarts in place, `start` picks what its command wrote when it started for that time. */
  function logOf(attempt: number, rank: number, start = 0) {
    const labels = `jobset.sigs.k8s.io/restart-attempt=${attempt},batch.kubernetes.io/job-completion-index=${rank}`;
    const [pod] = JSON.parse(kubectl('get', 'pods', '-l', labels, '-o', 'json')).items;
    const whole = pod && pod.status.phase !== 'Pending' ? kubectl('logs', pod.metadata.name) : '';
    const log = whole.split(/^rank \d is process /m)[start + 1] ?? '';
    return { log, pod: pod?.metadata.name, node: pod?.spec.nodeName, pid: parseInt(log) };
  }

  /** Gives rank 1, once that start has saved three checkpoints. */
  async function victim(attempt: number, start = 0) {
    for (const giveUpAt = Date.now() + PATIENCE_MS; (logOf(attempt, 0, start).log.match(/^step/gm)?.length ?? 0) < 3;) {
      if (Date.now() > giveUpAt) assert.fail(`attempt ${attempt} does not train:\n${jobset('describe', 'training')}`);
      await sleep(500);
    }
    return logOf(attempt, 1, start);
  }

  function finalWeights(attempt: number) {
    jobset('wait', 'training', '--timeout', `${PATIENCE_MS}ms`);
    const [weights] = /^weights \w{64}$/m.exec(logOf(attempt, 0).log) ?? assert.fail('rank 0 printed no weights');
    console.log(weights);
    return weights;
  }

  function history() {
    console.log(`\n${jobset('history', 'training').split('\nAn earlier')[0]}`);
    return JSON.parse(jobset('history', 'training', '-o', 'json'));
  }

  return { kubectl, jobset, victim, finalWeights, history, stop };
}
