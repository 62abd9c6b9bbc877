/** Runs examples/training twice: undisturbed, and with a rank killed, a rank frozen and a node lost. */
import assert from 'node:assert/strict';
import { EXAMPLE, startTraining } from './training.js';

const { kubectl, victim, finalWeights, history, stop } = await startTraining({
  dir: process.argv[2]!,
  runCommands: true,
});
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
  const [first, second, third] = history();

  assert.equal(weights, expected);
  assert.deepEqual([first.cause.pod, first.cause.error], [killed.pod, 'torchrun: rank 1 failed first, with SIGKILL']);
  assert.deepEqual([second.cause.reason, second.killed], ['NoProgress', [{ pod: frozen.pod, node: frozen.node }]]);
  assert.deepEqual([third.cause.reason, third.cause.node], ['NodeLost', lost.node]);
  console.log('The weights are the same, and the history names all three causes.');
} finally {
  await stop();
}
