/** The ports of the headless Service. A service mesh routes to no others. */
import type { Role } from '../api/types.js';

type ServicePort = { name: string; port: number; protocol: string };

const GENERATED_NAME = /^(tcp|udp|sctp)-\d+$/;

/** A port keeps its container's name for it where that is free, since a mesh tells the protocol by the name. */
export function servicePorts(roles: readonly Role[]): ServicePort[] {
  const containers = roles.flatMap(({ template }) => {
    const { containers = [], initContainers = [] } = template.spec.template.spec ?? {};
    return [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')];
  });
  const ports = new Map<string, ServicePort>();
  const names = new Set<string>();
  for (const { name: own, containerPort: port, protocol: given } of containers.flatMap(({ ports = [] }) => ports)) {
    const protocol = given || 'TCP';
    const generated = `${protocol}-${port}`.toLowerCase();
    if (ports.has(generated)) continue;
    const name = own && !names.has(own) && !GENERATED_NAME.test(own) ? own : generated;
    names.add(name);
    ports.set(generated, { name, port, protocol });
  }
  return [...ports.values()];
}
