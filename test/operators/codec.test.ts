/** With a codec, Temporal holds nothing in the clear, and only who has the key can ask for anything. */
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { expect } from '@jest/globals';
import { Client } from '@temporalio/client';
import { jobSets } from '../../model/api/resources.js';
import { jobSet, soloScenario } from '../support/harness.js';
import { allThatTemporalHas } from '../support/histories.js';
import { blocking } from '../support/recovery.js';
import type { Scene } from '../support/scene.js';
import { WorkerProcess } from '../support/worker-process.js';

const env = {
  JOBSET_CODEC: fileURLToPath(new URL('../../examples/codec.js', import.meta.url)),
  PAYLOAD_KEY: randomBytes(32).toString('base64'),
  JOBSET_VIA: 'temporal',
};
// The harness reads workflows too.
process.env.PAYLOAD_KEY = env.PAYLOAD_KEY;
const { default: codec } = await import(env.JOBSET_CODEC);

async function turnCodecOn({ site, namespace }: Scene) {
  const keyless = site.temporal;
  site.temporal = new Client({ connection: keyless.connection, dataConverter: { payloadCodecs: [codec] } });
  const worker = new WorkerProcess('encrypting', ['--namespaces', namespace], { ...site.env, ...env });
  site.workers.push(worker);
  await worker.ready;
  return { worker, keyless };
}

soloScenario('with a codec, Temporal holds no manifest and no log line in the clear', { workers: 0 }, async (scene) => {
  const { follow, jobset, namespace, site } = scene;
  const { worker } = await turnCodecOn(scene);
  const input = scene.place(jobSet({ a: { pod: { labels: { model: 'confidential-label' } } } }));
  expect(await jobset(['apply', '-f', '-'], { input, env })).toMatchObject({ code: 0 });
  const run = await follow('js');
  await run.fail('a', { log: 'panic: confidential-line' });
  expect(await jobset(['wait', 'js', '-n', namespace], { env })).toMatchObject({ code: 100 });
  expect((await jobset(['history', 'js', '-n', namespace], { env })).stdout).toContain('confidential-line');
  const kept = await jobset(['logs', 'js', '--attempt', '0', '-n', namespace], { env });
  expect(kept.stdout).toContain('confidential-line');

  const both = { name: 'KEY', value: 'confidential-value', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } };
  const pod = { containers: [{ name: 'main', image: 'busybox', env: [both] }] };
  const invalid = await scene.submit(jobSet({ a: { pod } }, { name: 'invalid' }));
  const { message } = await invalid.untilCondition('Failed');
  expect([message.includes('env[0]'), message.includes('confidential')]).toEqual([true, false]);
  await invalid.result();

  const stored = await allThatTemporalHas(site.temporal, site.taskQueue);
  expect(stored).toContain('binary/aes-256-gcm');
  // The second is how anything that is gzipped begins in Base64.
  expect(/.{0,200}(confidential|H4sIAAAA)/.exec(stored + worker.log.join())?.[0]).toBeUndefined();

  const keyless = [jobset(['history', 'js', '-n', namespace]), jobset(['worker', '--namespaces', namespace])];
  for (const { code, stderr } of await Promise.all(keyless)) {
    expect([code === 0, stderr]).toEqual([false, expect.stringMatching(/^error: .*codec.*\n$/)]);
  }
});

soloScenario('a plain history goes on under a codec, and no plain request is taken', {}, async (scene) => {
  const { jobset, kube, namespace, site } = scene;
  const run = await scene.submit(jobSet({ a: {} }, blocking), 'client');
  await run.fail('a', { log: 'panic: in the clear' });
  await run.handle.wait({ for: ({ attempts }) => Boolean(attempts[0]?.cause?.lastLines) });
  await run.untilReady();
  await site.workers[0]!.terminate();
  const { keyless } = await turnCodecOn(scene);
  await site.watchingWorker();

  const manifest = scene.place(jobSet({ a: {} }, { name: 'plain' }));
  const start = { taskQueue: site.taskQueue, workflowId: scene.workflowId('plain'), args: [{ manifest }] };
  const request = { ...start, args: [{ kind: 'delete', input: { namespace, name: 'js', cascade: 'background' } }] };
  for (const [type, options] of Object.entries({ jobSet: start, jobSetRequest: request })) {
    await keyless.workflow.start(type, options);
    await expect(site.temporal.workflow.getHandle(start.workflowId).result()).rejects.toMatchObject({
      cause: { type: 'JobSetRefused', message: expect.stringContaining('codec') },
    });
  }
  const workflow = keyless.workflow.getHandle(scene.workflowId('js'));
  await run.until(async () => {
    await workflow.signal('resume', 'plain');
    return (await run.workflow.query<any>('status').catch(() => ({}))).refusedSignal;
  }, 'a plain signal is refused');
  const { runId } = await run.workflow.describe();
  await Promise.all([workflow.signal('suspend'), workflow.signal('restart', 1), workflow.cancel()]);
  await run.until(async () => (await run.workflow.describe()).runId !== runId, 'the Cancel is spent');
  expect((await kube.list(jobSets, { namespace })).items).toMatchObject([
    { metadata: { name: 'js', generation: 1 }, status: { restarts: 1 } },
  ]);

  for (const verb of ['restart', 'stop'])
    expect(await jobset([verb, 'js', '-n', namespace], { env })).toMatchObject({ code: 0 });
  expect((await run.result()).attempts).toMatchObject([
    { cause: { lastLines: ['panic: in the clear'] } },
    { outcome: 'Restarted' },
    { outcome: 'Stopped' },
  ]);
});
