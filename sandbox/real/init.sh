#!/bin/sh
# Starts a node, as root in its namespaces alone.
#
#   NODE         the node's name
#   NODE_IP      its address
#   LABELS       its labels, as the kubelet takes them
#   HIERARCHIES  the names of the cgroup v1 hierarchies; empty for cgroup v2
set -eu
export PATH=/.node/bin:/usr/sbin:/usr/bin:/sbin:/bin

mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 run /run
if [ -n "$HIERARCHIES" ]; then
  mount -t tmpfs -o mode=755 cgroups /sys/fs/cgroup
  for hierarchy in $HIERARCHIES; do
    mkdir "/sys/fs/cgroup/${hierarchy#name=}"
    mount -t cgroup -o "$hierarchy" cgroup "/sys/fs/cgroup/${hierarchy#name=}"
  done
else
  mount -t cgroup2 cgroup /sys/fs/cgroup
  # Only a cgroup with no processes can hand its controllers on.
  mkdir /sys/fs/cgroup/system
  echo $$ >/sys/fs/cgroup/system/cgroup.procs
  sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi

# The node's first process. When it ends, so does all that runs there. It has to collect the orphans, which a shell does
# while it waits, so it must not become the kubelet.
exec unshare --pid --kill-child sh -euc '
  mount -t proc proc /proc
  mount --make-rshared /
  containerd --config /etc/containerd.toml &
  until [ -S /var/containerd.sock ]; do
    kill -0 $!
    sleep 0.05
  done
  # The socket is there a moment before containerd serves the kubelet, which then exits at once.
  for try in 1 2 3 4 5; do
    kubelet --config /etc/kubelet.json --kubeconfig /etc/kubeconfig \
      --hostname-override "$NODE" --node-ip "$NODE_IP" --node-labels "$LABELS" && exit
    kill -0 $!
    sleep 1
  done
  exit 1
'
