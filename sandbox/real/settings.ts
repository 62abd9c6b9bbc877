/** What the sandbox tells the process that runs its real nodes, and the addresses inside their network. */
export const NODE_PROGRAMS = [
  'kubelet',
  'containerd',
  'containerd-shim-runc-v2',
  'runc',
  'ptp',
  'host-local',
  'loopback',
] as const;
export const REAL_PROGRAMS = [...NODE_PROGRAMS, 'ctr', 'coredns', 'busybox'] as const;

export interface RealNodes {
  count: number;
  /** Archives to load into every node. */
  images?: string[];
  /** Folders that every node sees at the same path, and cannot write to. */
  hostPaths?: string[];
}

export interface RealNodeSettings extends Required<RealNodes> {
  /** The sandbox's folder. */
  dir: string;
  programs: Record<(typeof REAL_PROGRAMS)[number], string>;
  /** Leads to the API server from inside the nodes' network. */
  kubeconfig: string;
  /** The paths of the certificate that both the kubelets and the API server show. */
  tls: { cert: string; key: string };
}

export const MOST_NODES = 8;

/** In the sandbox's folder. */
export const REAL_FOLDER = 'real-nodes';

/** The host's ID of a node's root, and the first of its 65,536. It lies above what useradd and systemd hand out. */
export const NODE_ROOT_ID = 1_900_000_000;

/** The addresses of the router between the nodes. With no kube-proxy, these are the only cluster IPs that answer. */
export const ClusterIp = { apiServer: '10.96.0.1', dns: '10.96.0.10', temporal: '10.96.0.11' };

/** The only ways between the nodes' network and the host's. Relative to the sandbox's folder, whose path may be long. */
export const Socket = { apiServer: 'api-server.sock', temporal: 'temporal.sock', nodes: 'nodes.sock' };

export const nodeName = (index: number): string => `node-${index}`;
export const nodeIp = (index: number): string => `10.240.${index}.1`;
export const podRange = (index: number): string => `10.244.${index}.0/24`;
