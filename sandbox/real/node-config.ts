/** The files of a node's /etc. */
import { readFileSync } from 'node:fs';
import { SHELL_IMAGE } from './images.js';
import { ClusterIp, nodeName, podRange, type RealNodeSettings } from './settings.js';

const CONTAINERD = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "/var/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${SHELL_IMAGE}"
# A user namespace has no right to these three.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = "/.node/bin", conf_dir = "/etc/cni" }

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
# The kernel allows a user 200 keys.
options = { NoNewKeyring = true }
`;

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  featureGates: { KubeletInUserNamespace: true },
  containerRuntimeEndpoint: 'unix:///var/containerd.sock',
  cgroupDriver: 'cgroupfs',
  tlsCertFile: '/etc/kubelet.crt',
  tlsPrivateKeyFile: '/etc/kubelet.key',
  authentication: { x509: { clientCAFile: '/etc/kubelet.crt' }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  clusterDNS: [ClusterIp.dns],
  clusterDomain: 'cluster.local',
  resolvConf: '',
  makeIPTablesUtilChains: false,
  volumePluginDir: '/var/lib/kubelet/volume-plugins',
  failSwapOn: false,
  // The disk is the host's: how full it is says nothing of the node, and an image that is collected is lost.
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'memory.available': '100Mi' },
  // It is renewed after a quarter of this, and so several times within the controller manager's grace period.
  nodeLeaseDurationSeconds: 8,
  nodeStatusUpdateFrequency: '2s',
  volumeStatsAggPeriod: '5s',
};

export function configFiles({ kubeconfig, tls }: RealNodeSettings, index: number): Record<string, string | Buffer> {
  const ipam = { type: 'host-local', subnet: podRange(index), routes: [{ dst: '0.0.0.0/0' }], dataDir: '/run/cni' };
  return {
    'containerd.toml': CONTAINERD,
    'kubelet.json': JSON.stringify(KUBELET),
    'kubelet.crt': readFileSync(tls.cert),
    'kubelet.key': readFileSync(tls.key),
    kubeconfig: readFileSync(kubeconfig),
    'cni/pods.conflist': JSON.stringify({ cniVersion: '1.0.0', name: 'pods', plugins: [{ type: 'ptp', ipam }] }),
    hosts: `127.0.0.1 localhost ${nodeName(index)}\n`,
    'resolv.conf': `nameserver ${ClusterIp.dns}\n`,
    passwd: 'root:x:0:0::/:/bin/sh\n',
    group: 'root:x:0:\n',
    'machine-id': `${String(index + 1).padStart(32, '0')}\n`,
  };
}
