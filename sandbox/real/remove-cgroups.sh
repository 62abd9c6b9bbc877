#!/bin/sh
# Removes the cgroups that are its arguments once its input ends, which it does when its parent ends, even by SIGKILL.
read -r _
for cgroup; do
  # A cgroup is busy until the last of its processes is gone.
  tries=600
  while [ -d "$cgroup" ] && ! find "$cgroup" -depth -type d -delete 2>/dev/null; do
    tries=$((tries - 1))
    if [ "$tries" = 0 ]; then
      echo "cannot remove the cgroup $cgroup" >&2
      break
    fi
    sleep 0.1
  done
done
