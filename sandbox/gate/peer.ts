/** Tells whose process is at the other end of a connection on the loopback interface. */
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';

const ESTABLISHED = '01';
const hex = (port = 0): string => port.toString(16).toUpperCase().padStart(4, '0');

/** The kernel lists each end with its owner. It lists an IPv6 socket that dials 127.0.0.1 among the IPv6 ones. */
export async function userAtOtherEnd({
  localPort,
  remotePort,
  remoteAddress = '',
}: Socket): Promise<number | undefined> {
  const address = (ip: string): string =>
    Buffer.from(ip.split('.').map(Number).reverse()).toString('hex').toUpperCase();
  const [from, to] = [`${address(remoteAddress)}:${hex(remotePort)}`, `${address('127.0.0.1')}:${hex(localPort)}`];
  for (const [table, prefix] of Object.entries({ tcp: '', tcp6: '0000000000000000FFFF0000' })) {
    const rows = await readFile(`/proc/net/${table}`, 'latin1').catch(() => '');
    // A socket that has been closed is listed as root's, so only one that is open counts.
    const [, uid] =
      new RegExp(` ${prefix}${from} ${prefix}${to} ${ESTABLISHED}(?: +\\S+){3} +(\\d+) `).exec(rows) ?? [];
    if (uid) return Number(uid);
  }
  return undefined;
}
