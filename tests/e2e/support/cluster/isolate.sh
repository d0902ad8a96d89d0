#!/usr/bin/env bash
# Runs a command as the first process of new namespaces, with cgroups that nest below the caller's own. It needs root
# and cgroup v1.
#
#   isolate.sh SCRATCH-DIRECTORY COMMAND...
set -euo pipefail

hierarchies() {
    awk -F: '$2 != "" { sub("name=", "", $2); print $2, $3 }' /proc/self/cgroup
    echo "unified $(sed -n 's/^0:://p' /proc/self/cgroup)"
}

if [ "$1" = --inside ]; then
    ip link set lo up
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while read -r name _; do
        mkdir "/sys/fs/cgroup/$name"
        case $name in
            unified) mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
            systemd) mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd ;;
            *) mount -t cgroup -o "$name" cgroup "/sys/fs/cgroup/$name" ;;
        esac
    done < <(hierarchies)
    cd "$SCRATCH"
    mkdir -p etc etc-work var/{lib,log,tmp}
    mount -t overlay overlay -o "lowerdir=/etc,upperdir=$SCRATCH/etc,workdir=$SCRATCH/etc-work" /etc
    for dir in lib log tmp; do mount --bind "var/$dir" "/var/$dir"; done
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    rm -f /etc/resolv.conf
    : >/etc/resolv.conf
    # This shell stays, to reap orphans.
    "${@:2}"
    exit
fi

export SCRATCH=$1 HOME=$1 TMPDIR=$1
groups=()
while read -r name path; do groups+=("/sys/fs/cgroup/$name${path%/}/ctask-test-$$"); done < <(hierarchies)
remove_groups() {
    for _ in $(seq 50); do
        find "${groups[@]}" -depth -type d -delete 2>/dev/null && break
        sleep 0.1
    done
}
trap remove_groups EXIT
mkdir "${groups[@]}"
for group in "${groups[@]}"; do
    for file in cpuset.cpus cpuset.mems; do
        [ ! -f "$group/$file" ] || cat "$group/../$file" >"$group/$file"
    done
done
(
    for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
    echo "$BASHPID" >"$SCRATCH/pid"
    exec unshare --net --mount --uts --ipc --cgroup --pid --mount-proc --kill-child "$0" --inside "${@:2}"
)
