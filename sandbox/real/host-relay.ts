/** The host's end of the relays from the nodes. Its arguments are the ports of the API server and of Temporal. */
import { LOOPBACK } from '../ports.js';
import { relay } from './relay.js';
import { Socket } from './settings.js';

await relay({ path: Socket.apiServer }, { host: LOOPBACK, port: Number(process.argv[2]) });
await relay({ path: Socket.temporal }, { host: LOOPBACK, port: Number(process.argv[3]) });
console.log('relay ready');
