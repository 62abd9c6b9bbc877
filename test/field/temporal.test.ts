/** A Temporal that wants an API key, and whose visibility store is down. */
import { connect, createServer } from 'node:http2';
import { expect } from '@jest/globals';
import { jobSet, soloScenario } from '../support/harness.js';
import { listen } from '../support/relay.js';
import { WorkerProcess } from '../support/worker-process.js';

const KEY = 'tmprl-0123456789';
const Grpc = { unavailable: 14, unauthenticated: 16 };

/** Passes gRPC calls on, and quotes a key that it turns down, as a careless gateway would. */
function gatewayTo(address: string) {
  const temporal = connect(`http://${address}`).on('error', () => undefined);
  const server = createServer().on('stream', (stream, headers) => {
    const refuse = (code: number, message: string) =>
      stream.respond(
        { 'content-type': 'application/grpc', 'grpc-status': code, 'grpc-message': encodeURI(message) },
        { endStream: true },
      );
    stream.on('error', () => undefined);
    if (headers.authorization !== `Bearer ${KEY}`) return refuse(Grpc.unauthenticated, `bad ${headers.authorization}`);
    if (/(Count|List)WorkflowExecutions$/.test(headers[':path']!)) return refuse(Grpc.unavailable, 'no visibility');
    const call = temporal.request(headers).on('error', () => stream.destroy());
    let trailers = {};
    call.on('trailers', (received) => (trailers = received));
    call.on('response', (response) => {
      if (stream.destroyed) return;
      const endStream = 'grpc-status' in response;
      stream.respond(response, { endStream, waitForTrailers: !endStream });
      if (!endStream) call.pipe(stream).on('wantTrailers', () => stream.sendTrailers(trailers));
    });
    stream.on('close', () => call.close()).pipe(call);
  });
  return server.on('close', () => temporal.destroy());
}

soloScenario('a key that ends in a newline works, and no message holds one', { workers: 0 }, async (scene) => {
  const { site, namespace } = scene;
  const gateway = gatewayTo(site.info.temporalAddress);
  const env = { TEMPORAL_ADDRESS: await listen(gateway), TEMPORAL_TLS: 'false', TEMPORAL_API_KEY: `${KEY}\n` };
  gateway.unref();
  for (const command of ['get', 'doctor', 'worker']) {
    const { code, stdout, stderr } = await scene.jobset([command], { env: { ...env, TEMPORAL_API_KEY: `${KEY}x` } });
    expect([command, code, stdout + stderr]).toEqual([command, 1, expect.not.stringContaining(KEY)]);
  }

  const flags = ['--namespaces', namespace];
  const worker = new WorkerProcess('keyed', flags, { ...site.env, ...env, KUBECONFIG: site.info.workerKubeconfig });
  site.workers.push(worker);
  await worker.ready;
  const run = await scene.submit(jobSet({ a: {} }));
  await run.succeed();
  expect(await run.result()).toMatchObject({ state: 'Completed' });
  expect(worker.log.join()).toContain('cannot check the search attributes');
  expect(worker.log.join()).not.toContain(KEY);
  gateway.close();
});
