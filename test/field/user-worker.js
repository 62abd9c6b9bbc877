import { NativeConnection, Worker } from '@temporalio/worker';
import { fileURLToPath } from 'node:url';

const [address, taskQueue] = process.argv.slice(2);
const connection = await NativeConnection.connect({ address });
const workflowsPath = fileURLToPath(new URL('user-workflows.js', import.meta.url));
await (await Worker.create({ connection, taskQueue, workflowsPath })).run();
