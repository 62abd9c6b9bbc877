#!/bin/sh
# The part of a node's start that takes the host's root. It runs in a mount namespace of its own, so the host sees none
# of these mounts. Its arguments are pairs: a file or folder of the host, and where the node sees it, read-only.
#
#   NODE        the node's name
#   FOLDER      holds its etc/ and var/, and an empty root/
#   VOLUMES     the folder of volumes that all nodes share
#   OWNER       the host's ID of the node's root
#   NAMESPACES  a process in the node's user and network namespaces
#   CGROUPS     a line for each hierarchy, with the cgroup of all the nodes
set -eu
umask 022

# A new one for each start, as after a reboot.
echo "$CGROUPS" | while read -r parent; do
  cgroup=$parent/$NODE.$$
  mkdir "$cgroup"
  chown -R "$OWNER:$OWNER" "$cgroup"
  echo $$ >"$cgroup/cgroup.procs"
done

root=$FOLDER/root
mount -t tmpfs -o "mode=755,uid=$OWNER,gid=$OWNER" root "$root"

bind() {
  mkdir -p "$root$(dirname "$3")"
  if [ -d "$2" ]; then mkdir -p "$root$3"; else touch "$root$3"; fi
  mount -o "bind,$1" "$2" "$root$3"
}

install -d -m 1777 "$root/tmp"
for folder in /usr /bin /sbin /lib /lib64; do
  if [ -d "$folder" ]; then bind ro "$folder" "$folder"; fi
done
for device in null zero full random urandom tty; do bind rw "/dev/$device" "/dev/$device"; done
bind ro "$FOLDER/etc" /etc
bind rw "$FOLDER/var" /var
bind rw "$VOLUMES" /var/volumes
# The kernel lets a user namespace mount these two anew only where it can see them whole.
bind rw /proc /proc
bind rw /sys /sys
while [ $# -gt 0 ]; do
  bind ro "$1" "$2"
  shift 2
done

cd "$root"
mkdir run
pivot_root . run
umount --lazy /run
exec nsenter --target "$NAMESPACES" --user --net unshare --mount --uts --ipc --cgroup sh /.node/init.sh
