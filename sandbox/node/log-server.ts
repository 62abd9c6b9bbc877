/** The part of the kubelet's API that `kubectl logs` needs. Only the API server holds the certificate to get in. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { LOOPBACK } from '../ports.js';
import type { ContainerLog, LogLine } from './container-log.js';
import type { PodRun } from './pod-run.js';
import type { NodeSettings } from './settings.js';

type FindPod = (namespace: string, name: string) => PodRun | undefined;

export async function serveLogs({ port, tls }: NodeSettings, find: FindPod): Promise<void> {
  const [cert, key] = [readFileSync(tls.cert), readFileSync(tls.key)];
  const server = createServer({ cert, key, ca: cert, requestCert: true }, (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url ?? '', 'https://node');
    const [, route, namespace = '', name = '', containerName] = pathname.split('/');
    const refuse = (code: number, message: string): void => void response.writeHead(code).end(message);
    if (route !== 'containerLogs') return refuse(404, "the sandbox's nodes serve only logs");

    const pod = find(namespace, name);
    const container = pod?.containers.find((each) => each.container.name === containerName);
    const which = `container "${containerName}" in pod "${name}"`;
    if (!pod || !container) return refuse(400, `${which} is waiting to start: ContainerCreating`);
    if (pod.down) return refuse(503, `the node ${pod.pod.spec.nodeName} is down`);
    const previous = query.get('previous') === 'true';
    const log = previous ? container.previousLog : container.log;
    const { waiting, terminated } = container.status.state ?? {};
    if (log) send(log, query, response);
    else if (previous) refuse(400, `previous terminated ${which} not found`);
    else if (waiting) refuse(400, `${which} is waiting to start: ${waiting.reason}`);
    else if (!terminated?.startedAt) refuse(400, `${which} is terminated`);
    // It ran before this process began. A kubelet, too, tells of a lost log with status 200.
    else response.end(`unable to retrieve container logs for sandbox://${pod.pod.metadata.uid}`);
  });
  await once(server.listen(port, LOOPBACK), 'listening');
}

function send(log: ContainerLog, query: URLSearchParams, response: ServerResponse): void {
  const number = (name: string): number => Number(query.get(name) ?? Infinity);
  const sinceTime = query.get('sinceTime');
  const since = sinceTime ? Date.parse(sinceTime) : Date.now() - number('sinceSeconds') * 1000;
  let room = number('limitBytes');
  const write = (line?: LogLine): void => {
    if (response.writableEnded) return;
    if (line && line.time >= since) {
      const stamp =
        query.get('timestamps') === 'true' ? new Date(line.time).toISOString().replace('Z', '000000Z ') : '';
      const bytes = Buffer.from(stamp + line.text).subarray(0, room);
      room -= bytes.length;
      response.write(bytes);
    }
    if (!line || room <= 0) response.end();
  };

  response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
  for (const line of log.lines.slice(Math.max(0, log.lines.length - number('tailLines')))) write(line);
  if (log.ended || query.get('follow') !== 'true') return write();
  log.followers.add(write);
  response.once('close', () => log.followers.delete(write));
}
