/** The gate's side in Temporal's network: it runs the server, and joins to it the connections that are handed in. */
import { spawn } from 'node:child_process';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { connect, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { LOOPBACK } from '../ports.js';
import type { GateSettings } from './settings.js';

const { ports, program, args } = JSON.parse(process.argv[2] ?? '') as GateSettings;
const ignore = (): void => undefined;

process.on('SIGTERM', ignore);
spawn(program, args, { stdio: 'inherit' }).on('exit', (code) => process.exit(code ?? 1));

/** The user's own browser passes the gate, and does what any page tells it to. */
function isFromOwnPage({ headers: { host = '', origin = `http://${host}` } }: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/.test(host) && origin === `http://${host}`;
}

function forward(asked: IncomingMessage, reply: ServerResponse): void {
  const { method, url: path, headers } = asked;
  const sent = request({ host: LOOPBACK, port: ports.ui, method, path, headers }, (answer) =>
    pipeline(answer, reply.writeHead(answer.statusCode ?? 502, answer.headers), ignore),
  );
  sent.on('error', () => reply.destroy());
  reply.on('close', () => sent.destroy());
  asked.pipe(sent);
}

const ui = createServer((asked, reply) =>
  isFromOwnPage(asked) ? forward(asked, reply) : reply.writeHead(403).end(`Open http://${LOOPBACK}:${ports.ui}\n`),
);

process.on('message', (port: number, socket?: Socket) => {
  if (!socket) return;
  if (port === ports.ui) ui.emit('connection', socket);
  else pipeline(socket, connect({ host: LOOPBACK, port, noDelay: true }), socket, ignore);
});
process.send?.('ready');
