/** The client library, where it does more than the commands show. */
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { expect } from '@jest/globals';
import * as library from '../../client/index.js';
import { jobSet, sharedSite, soloScenario } from '../support/harness.js';

const { JobSetClient, JobSetDeletedError, JobSetFailedError, JobSetNotFoundError, JobSetTimeoutError } = library;
const { scenario } = sharedSite();
const quick = { simulate: { 'run-for': '0s' } };

scenario('apply tells what it did, and of several at once exactly one creates', async ({ site, place }) => {
  const manifest = place(jobSet({ w: {} }));
  const handles = await Promise.all([1, 2, 3].map(() => site.client.apply(manifest)));
  expect(handles.map(({ verdict }) => verdict).sort()).toEqual(['created', 'unchanged', 'unchanged']);
  expect(new Set(handles.map(({ uid }) => uid)).size).toBe(1);
  expect((await site.client.apply(place(jobSet({ w: {} }, { labels: { a: 'b' } })))).verdict).toBe('configured');
  expect((await site.client.apply(await handles[0]!.get())).verdict).toBe('unchanged');
  await expect(site.client.apply(place(jobSet({ w: { replicas: 2 } })))).rejects.toMatchObject({
    name: 'JobSetInvalidError',
    problems: [{ path: 'spec.replicatedJobs[0].replicas' }],
  });
});

scenario('a failure is thrown with the final report, as the last thing that watch gives', async (scene) => {
  const handle = await scene.site.client.apply(scene.place(jobSet({ w: {} })));
  const run = await scene.follow('js');
  const states = new Set<string>();
  for await (const { state, roles } of handle.watch()) {
    states.add(state);
    if (roles[0]?.jobs.ready && !states.has('doomed')) await run.fail('w').then(() => states.add('doomed'));
  }
  expect([...states].slice(-3)).toEqual(['Running', 'doomed', 'Failed']);
  const error = await handle.result().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(JobSetFailedError);
  expect(error).toMatchObject({ reason: 'FailedJobs', report: { lastFailure: { job: 'js-w-0' } } });
});

scenario('a handle keeps to its JobSet when the name is used again', async ({ site, place, namespace }) => {
  const deleted = await site.client.apply(place(jobSet({ w: {} })));
  await deleted.delete({ wait: true });
  const completed = await site.client.apply(place(jobSet({ w: quick })));
  await completed.result();
  await completed.delete({ wait: true });
  await expect(site.client.handle('js', { namespace }).result()).rejects.toThrow(JobSetNotFoundError);
  const running = await site.client.apply(place(jobSet({ w: {} })));

  await expect(deleted.result()).rejects.toThrow(JobSetDeletedError);
  await expect(deleted.suspend()).rejects.toThrow(JobSetNotFoundError);
  expect(await completed.stop()).toMatchObject({ uid: completed.uid, state: 'Completed' });
  const named = site.client.handle('js', { namespace });
  expect(await named.wait({ for: 'Ready' })).toMatchObject({ uid: running.uid, state: 'Running' });
});

scenario('a JobSet that its TTL has deleted still gives its result', async ({ submit }) => {
  const run = await submit(jobSet({ w: quick }, { ttlSecondsAfterFinished: 0 }));
  await run.untilDeleted();
  expect(await run.handle.result()).toMatchObject({ uid: run.uid, state: 'Completed' });
  await expect(run.handle.get()).rejects.toThrow(JobSetNotFoundError);
});

scenario('result outlasts a Terminate', async (scene) => {
  const handle = await scene.site.client.apply(scene.place(jobSet({ w: {} })));
  const run = await scene.follow('js');
  const result = handle.result();
  await run.untilReady();
  await run.workflow.terminate();
  await run.succeed();
  expect(await result).toMatchObject({ uid: run.uid, state: 'Completed' });
});

scenario('a timeout, an abort and close each end a wait, and leave the JobSet running', async (scene) => {
  const { site, namespace } = scene;
  const run = await scene.submit(jobSet({ w: {} }));
  await run.untilReady();
  const client = await site.connect({ via: 'temporal', namespace });
  const abort = new AbortController();
  const waits = [client.handle('js').result({ signal: abort.signal }), client.handle('js').result()];
  const ends = Promise.allSettled(waits);
  await expect(client.handle('js').result({ timeoutMs: 1000 })).rejects.toThrow(JobSetTimeoutError);
  abort.abort('enough');
  await client.close();
  expect(await ends).toMatchObject([{ reason: 'enough' }, { reason: { message: 'the client is closed' } }]);
  expect((await run.status()).state).toBe('Running');
});

scenario('watch gives what exists and then each change, within its selector', async (scene) => {
  const suspended = (name: string, team: string) => jobSet({ w: {} }, { name, suspend: true, labels: { team } });
  const first = await scene.submit(suspended('first', 'a'));
  const seen: string[] = [];
  for await (const { type, jobSet } of scene.site.client.watch({
    namespace: scene.namespace,
    labelSelector: 'team=a',
  })) {
    if (type !== 'MODIFIED') seen.push(`${type} ${jobSet.metadata.name}`);
    if (type === 'DELETED') break;
    if (type === 'ADDED' && jobSet.metadata.name === 'first') {
      await scene.submit(suspended('other', 'b'));
      await scene.submit(suspended('second', 'a'));
      await first.delete();
    }
  }
  expect(seen).toEqual(['ADDED first', 'ADDED second', 'DELETED first']);
});

scenario("another controller's JobSet can be read, but not stopped or restarted", async ({ submit }) => {
  const { handle } = await submit(jobSet({ w: {} }, { managedBy: 'example.com/other' }));
  expect(await handle.status()).toMatchObject({ name: 'js', attempts: [] });
  await expect(handle.stop()).rejects.toThrow('is managed by example.com/other');
  await expect(handle.restart()).rejects.toThrow(library.JobSetNotAllowedError);
});

soloScenario('many clients at once all get the status of a busy workflow', {}, async (scene) => {
  const run = await scene.submit(jobSet({ w: {} }));
  await run.untilReady();
  const {
    info,
    taskQueue,
    liveWorkers: [worker],
  } = scene.site;
  const client = await JobSetClient.connect({
    address: info.temporalAddress,
    taskQueue,
    namespace: scene.namespace,
    via: 'temporal',
  });
  worker!.freeze();
  // Queries now queue behind the workflow task of this signal, and Temporal has room for one.
  await run.workflow.signal('resume');
  const answers = Promise.all([1, 2, 3, 4].map(() => client.handle('js').status())).finally(() => client.close());
  answers.catch(() => undefined);
  const query = `TaskQueue = "${taskQueue}" AND TemporalNamespaceDivision = "JobSetRequest"`;
  await scene.until('all four have tried', async () => (await scene.site.temporal.workflow.count(query)).count >= 4);
  worker!.thaw();
  expect((await answers).map(({ attempts }) => attempts.length)).toEqual([1, 1, 1, 1]);
});

/** A way to Temporal that one test can cut, without stopping the server for the others. */
async function relayTo(address: string) {
  const [host, port] = address.split(':');
  const sockets = new Set<Socket>();
  let cut = false;
  const server = createServer((near) => {
    if (cut) return near.destroy();
    const far = connect(Number(port), host);
    for (const socket of [near, far]) sockets.add(socket.on('error', () => undefined));
    near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    server,
    setCut(value: boolean) {
      cut = value;
      for (const socket of sockets) socket.destroy();
    },
  };
}

soloScenario('waits ride out the loss of Temporal and of every worker; other calls say so', {}, async (scene) => {
  const { site, namespace } = scene;
  const relay = await relayTo(site.info.temporalAddress);
  const outages: string[] = [];
  const onOutage = ({ message }) => outages.push(message);
  const client = await JobSetClient.connect({
    address: relay.address,
    taskQueue: site.taskQueue,
    namespace,
    onOutage,
    via: 'temporal',
  });
  try {
    const handle = await client.apply(jobSet({ w: {} }));
    const run = await scene.follow('js');
    await run.untilReady();
    const waits = Promise.all([handle.result(), handle.wait({ for: ({ state }) => state === 'Completed' })]);
    waits.catch(() => undefined);

    relay.setCut(true);
    await expect(handle.status()).rejects.toThrow(library.JobSetConnectionError);
    await scene.until('both waits have noticed', () => outages.length >= 2);
    relay.setCut(false);
    await site.withoutWorkers(async () => {
      await run.succeed();
      await expect(run.handle.status()).rejects.toThrow(library.JobSetNoWorkerError);
    });
    expect(await waits).toMatchObject([{ state: 'Completed' }, { state: 'Completed' }]);
  } finally {
    await client.close();
    relay.setCut(true);
    relay.server.close();
  }
});
