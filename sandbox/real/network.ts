/**
 * The nodes' network. This process is its router: it runs in a network namespace of its own, which has a link to each
 * node and no route to anywhere else.
 */
import { once } from 'node:events';
import { readlinkSync, writeFileSync } from 'node:fs';
import { SandboxError } from '../errors.js';
import type { ProcessGroups } from '../process-groups.js';
import { run } from './run.js';
import { ClusterIp, NODE_ROOT_ID, nodeIp, nodeName, podRange } from './settings.js';

export async function becomeRouter(): Promise<void> {
  if (readlinkSync('/proc/self/ns/net') === readlinkSync(`/proc/${process.ppid}/ns/net`)) {
    throw new SandboxError("this would change the host's network; start it through `jobset sandbox`");
  }
  writeFileSync('/proc/sys/net/ipv4/ip_forward', '1');
  await ip(['link set lo up', ...Object.values(ClusterIp).map((address) => `address add ${address}/32 dev lo`)]);
}

/** Makes a node's user and network namespaces, which outlast its reboots. Gives the process that holds them. */
export async function connectNode(groups: ProcessGroups, index: number): Promise<number> {
  const { child, exited } = groups.spawn('unshare', ['--user', '--net', 'sh', '-c', 'echo; read _'], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const { pid, stdout } = child;
  const made = pid && stdout && (await Promise.race([once(stdout, 'data'), exited.then(() => false)]));
  if (!made) throw new SandboxError('cannot make the namespaces of a node');
  // Were its root the host's, a kubelet would change the sysctls of the whole machine.
  for (const map of ['uid_map', 'gid_map']) writeFileSync(`/proc/${pid}/${map}`, `0 ${NODE_ROOT_ID} 65536`);

  const [link, address, router] = [nodeName(index), nodeIp(index), ClusterIp.apiServer];
  await ip([
    `link add ${link} type veth peer name eth0 netns ${pid}`,
    `link set ${link} up`,
    `route add ${address} dev ${link} src ${router}`,
    `route add ${podRange(index)} via ${address}`,
  ]);
  await ip(
    [
      'link set lo up',
      `address add ${address}/32 dev eth0`,
      'link set eth0 up',
      `route add default via ${router} dev eth0 onlink`,
    ],
    pid,
  );
  return pid;
}

function ip(commands: string[], inNamespaceOf = process.pid): Promise<string> {
  return run('nsenter', [`--target=${inNamespaceOf}`, '--net', 'ip', '-batch', '-'], { input: commands.join('\n') });
}
