import { NativeConnection, Worker } from '@temporalio/worker';
import { fileURLToPath } from 'node:url';

const connection = await NativeConnection.connect({ address: process.argv[2] });
const workflowsPath = fileURLToPath(new URL('hook-workflows.js', import.meta.url));
await (await Worker.create({ connection, taskQueue: 'hooks', workflowsPath })).run();
