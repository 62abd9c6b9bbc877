/** Runs examples/training twice: undisturbed, and with a rank killed, a rank frozen and a node lost. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { JOBSET_BIN } from '../support/programs.js';

const EXAMPLE = fileURLToPath(new URL('../../examples/training/jobset.yaml', import.meta.url));
const PATIENCE_MS = 300_000;

// The built one, which finds the package's files from where it stands.
const { startSandbox, temporalEnv } = await import(new URL('../../dist/sandbox/sandbox.js', import.meta.url).href);
const { info, stop } = await startSandbox({ dir: process.argv[2], runCommands: true });
const env = { ...process.env, ...temporalEnv(info), KUBECONFIG: info.kubeconfig };
const run = (program: string, args: string[]) => execFileSync(program, args, { env, encoding: 'utf8', stdio: 'pipe' });
const kubectl = (...args: string[]) => run(join(info.bin, 'kubectl'), ['--cache-dir', info.dir, ...args]);
const jobset = (...args: string[]) => run(process.execPath, [JOBSET_BIN, ...args]);

function logOf(attempt: number, rank: number) {
  const labels = `jobset.sigs.k8s.io/restart-attempt=${attempt},batch.kubernetes.io/job-completion-index=${rank}`;
  const [pod] = JSON.parse(kubectl('get', 'pods', '-l', labels, '-o', 'json')).items;
  const log = pod && pod.status.phase !== 'Pending' ? kubectl('logs', pod.metadata.name) : '';
  return { log, pod: pod?.metadata.name, node: pod?.spec.nodeName, pid: Number(/is process (\d+)/.exec(log)?.[1]) };
}

/** Gives rank 1, once the attempt has saved three checkpoints. */
async function victim(attempt: number) {
  for (const giveUpAt = Date.now() + PATIENCE_MS; (logOf(attempt, 0).log.match(/^step/gm)?.length ?? 0) < 3;) {
    assert(Date.now() < giveUpAt, `attempt ${attempt} does not train:\n${jobset('describe', 'training')}`);
    await sleep(500);
  }
  return logOf(attempt, 1);
}

function finalWeights(attempt: number) {
  jobset('wait', 'training', '--timeout', `${PATIENCE_MS}ms`);
  const [weights] = /^weights \w{64}$/m.exec(logOf(attempt, 0).log) ?? assert.fail('rank 0 printed no weights');
  console.log(weights);
  return weights;
}

try {
  console.log('Undisturbed:');
  kubectl('apply', '-f', EXAMPLE);
  await victim(0);
  const expected = finalWeights(0);
  kubectl('delete', '--cascade=foreground', '-f', EXAMPLE);

  console.log('\nWith faults:');
  kubectl('apply', '-f', EXAMPLE);
  const killed = await victim(0);
  process.kill(killed.pid, 'SIGKILL');
  console.log(`killed the rank in ${killed.pod}`);
  const frozen = await victim(1);
  process.kill(frozen.pid, 'SIGSTOP');
  console.log(`froze the rank in ${frozen.pod}`);
  const lost = await victim(2);
  kubectl('annotate', 'node', lost.node, 'sandbox.temporal-jobset.dev/down=true');
  console.log(`took ${lost.node} from under ${lost.pod}`);
  const weights = finalWeights(3);
  console.log(`\n${jobset('history', 'training').split('\nAn earlier')[0]}`);

  assert.equal(weights, expected);
  const [first, second, third] = JSON.parse(jobset('history', 'training', '-o', 'json'));
  assert.deepEqual([first.cause.pod, first.cause.error], [killed.pod, 'torchrun: rank 1 failed first, with SIGKILL']);
  assert.deepEqual([second.cause.reason, second.killed], ['NoProgress', [{ pod: frozen.pod, node: frozen.node }]]);
  assert.deepEqual([third.cause.reason, third.cause.node], ['NodeLost', lost.node]);
  console.log('The weights are the same, and the history names all three causes.');
} finally {
  await stop();
}
