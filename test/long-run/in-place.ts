/** The same trial under `--agent`, on real nodes. */
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { packageFile } from '../../sandbox/paths.js';
import { WORKER_IMAGE, workerImage } from '../nodes/worker-image.js';
import { HOST_PATHS, withTorch } from '../support/pytorch.js';
import { EXAMPLE, startTraining } from './training.js';

function example() {
  const [code, jobSet] = parseAllDocuments(readFileSync(EXAMPLE, 'utf8')).map((document) => document.toJS());
  withTorch(jobSet.spec.replicatedJobs[0].template.spec.template.spec);
  return [code, jobSet];
}

export async function inPlaceTrial(dir: string) {
  const realNodes = { count: 3, images: [await workerImage(console.log)], hostPaths: HOST_PATHS };
  const { kubectl, jobset, victim, finalWeights, history, stop } = await startTraining({ dir, realNodes });
  try {
    const [code, manifest] = example().map((object) => {
      const file = join(dir, `${object.kind}.json`);
      writeFileSync(file, JSON.stringify(object));
      return file;
    });
    kubectl('apply', '-f', code!, '-f', packageFile('deploy/agent.yaml'));
    const submit = () => jobset('apply', '-f', manifest!, '--agent', WORKER_IMAGE);

    console.log('Undisturbed:');
    submit();
    await victim(0);
    const expected = finalWeights(0);
    jobset('delete', 'training', '--cascade=foreground');

    console.log('\nWith faults:');
    submit();
    const signal = ({ pod, pid }, name: string) =>
      kubectl('exec', pod, '-c', 'main', '--', 'kill', `-${name}`, `${pid}`);
    const killed = await victim(0);
    signal(killed, 'KILL');
    console.log(`killed the rank in ${killed.pod}`);
    const frozen = await victim(0, 1);
    signal(frozen, 'STOP');
    console.log(`froze the rank in ${frozen.pod}`);
    const lost = await victim(0, 2);
    kubectl('annotate', 'node', lost.node, 'sandbox.temporal-jobset.dev/down=true');
    console.log(`took ${lost.node} from under ${lost.pod}`);
    const weights = finalWeights(1);
    const [first, second, third] = history();

    assert.equal(weights, expected);
    assert.deepEqual([frozen.pod, lost.pod], [killed.pod, killed.pod]);
    assert.deepEqual([first.restartedInPlace, first.cause.pod], [true, killed.pod]);
    assert.deepEqual([second.restartedInPlace, second.cause.reason], [true, 'NoProgress']);
    assert.deepEqual(
      [third.restartedInPlace, third.cause.reason, third.cause.node],
      [undefined, 'NodeLost', lost.node],
    );
    console.log('The weights are the same. The pods stayed through two failures, and were replaced for the third.');
  } finally {
    await stop();
  }
}
