/** A container whose command runs as a local process, with no image and no isolation. */
import { once } from 'node:events';
import { delimiter, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../kube/client.js';
import type { ProcessGroups } from '../process-groups.js';
import { environmentOf, expand } from './environment.js';
import { mountVolumes } from './mounts.js';
import type { Runtime } from './runtime.js';
import { exitWith } from './script.js';

const LOST = { exitCode: 137, reason: 'ContainerStatusUnknown', message: 'The process ended with the sandbox' };
const DRAIN_MS = 1000;

export function commandRuntime(kube: Kube, dir: string, groups: ProcessGroups): Runtime {
  return async ({ live: { pod }, container, log, inherited }) => {
    if (inherited) return { exited: Promise.resolve(LOST), signal: () => undefined };
    const env = await environmentOf(kube, pod, container);
    const cwd = await mountVolumes(kube, dir, pod, container);
    const [program = '', ...args] = [...(container.command ?? []), ...(container.args ?? [])].map((word) =>
      expand(word, env),
    );
    // Of our own environment it gets only the way to programs, with this Node.js as the last resort for `node`.
    const PATH = [process.env.PATH, dirname(process.execPath)].filter(Boolean).join(delimiter);
    const group = groups.spawn(program, args, {
      cwd,
      marked: true,
      env: { PATH, HOME: cwd, HOSTNAME: pod.spec.hostname ?? pod.metadata.name, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const { child } = group;
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (chunk: string) => log.write(chunk));
    }
    const drained = once(child, 'close').catch(() => undefined);
    const exited = group.exited.then(
      // A process that has left the group and dropped its environment may hold the pipes open for ever.
      (code) => Promise.race([drained, sleep(DRAIN_MS)]).then(() => exitWith(code)),
      (error: Error) => ({ exitCode: 128, reason: 'StartError', message: `cannot run ${program}: ${error.message}` }),
    );
    return { exited, signal: (name) => group.signal(name) };
  };
}
