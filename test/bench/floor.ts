/** Bare scripts that make the least calls needed, 50 at a time over keep-alive connections. */
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { withDefaults } from '../../model/api/defaults.js';
import type { JobSetManifest } from '../../model/api/types.js';
import { jobRenderer, renderService } from '../../model/render/render.js';
import type { Ours } from './rig.js';

/** The objects that a controller would make of this manifest, with no owner and no finalizer. */
export function bareObjects({ metadata, spec: written }: JobSetManifest, namespace: string, attempt = 0) {
  const owner = { namespace, name: metadata.name! };
  const spec = withDefaults(written, owner.name);
  const render = jobRenderer(owner, spec);
  const jobs = spec.replicatedJobs.flatMap(({ name: role, replicas }) =>
    Array.from({ length: replicas }, (_, index) =>
      render({ role, index, attempt, jobAttempt: 0, round: 0, priority: 0 }),
    ),
  );
  return { jobs, service: renderService(owner, spec)! };
}

/** A Temporal worker in this process, for the floors that include Temporal. */
export async function floorWorker({ info, temporal }: Ours) {
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger, shutdownSignals: [] });
  const taskQueue = `floor-${randomUUID()}`;
  const workflowsPath = fileURLToPath(new URL('floor-workflows.js', import.meta.url));
  const connection = await NativeConnection.connect({ address: info.temporalAddress });
  const floor = {
    createJob: (name: string): Promise<unknown> => Promise.reject(new Error(`no workload wants ${name}`)),
    start: (type: string, ...args: unknown[]) =>
      temporal.workflow.start(type, { taskQueue, workflowId: randomUUID(), args }),
    async stop() {
      worker.shutdown();
      await running;
      await connection.close();
    },
  };
  const activities = {
    nothing: () => Promise.resolve(),
    createJob: async (name: string) => void (await floor.createJob(name)),
  };
  const workflowBundle = await bundleWorkflowCode({ workflowsPath, logger });
  const worker = await Worker.create({ connection, taskQueue, workflowBundle, activities });
  const running = worker.run();
  return floor;
}

export type Floor = Awaited<ReturnType<typeof floorWorker>>;
