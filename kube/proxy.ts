/** Which proxy the environment names for a server, by the rules of Go and so of kubectl. Node's libraries lack CIDRs. */
import { BlockList, isIP } from 'node:net';

export function proxyFor(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string => (env[name] || env[name.toLowerCase()] || '').trim();
  const { protocol, hostname, port } = new URL(server);
  const secure = protocol === 'https:';
  const proxy = variable(secure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const host = hostname.replace(/^\[|\]$/g, '');
  const exempt = ['127.0.0.0/8', '::1', ...variable('NO_PROXY').toLowerCase().split(',')];
  const covers = (entry: string): boolean => matches(entry.trim(), host, port || (secure ? '443' : '80'));
  if (!proxy || host === 'localhost' || exempt.some(covers)) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function matches(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, address = '', bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (bits) return inSubnet(host, address, Number(bits));
  const [, name = entry, onlyPort] = isIP(entry) ? [] : (/^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? []);
  if (!name || (onlyPort ?? port) !== port) return false;
  if (isIP(name)) return inSubnet(host, name, isIP(name) === 4 ? 32 : 128);
  // `example.com` covers itself and its subdomains; `.example.com` and `*.example.com` only the subdomains.
  return host === name || host.endsWith(name.replace(/^(\*?\.)?/, '.'));
}

function inSubnet(host: string, address: string, bits: number): boolean {
  const family = isIP(address);
  if (!family || isIP(host) !== family || bits > (family === 4 ? 32 : 128)) return false;
  const subnet = new BlockList();
  subnet.addSubnet(address, bits, family === 4 ? 'ipv4' : 'ipv6');
  return subnet.check(host, family === 4 ? 'ipv4' : 'ipv6');
}
