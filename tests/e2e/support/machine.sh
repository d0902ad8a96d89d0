#!/usr/bin/env bash
# The first process of a throw-away machine, in new namespaces. It makes an unprivileged user and a network that has only
# loopback.
#
#   machine.sh SCRATCH-DIRECTORY TEST-HOME DIRECTORY-TO-OPEN...
set -euo pipefail
scratch=$1 home=$2
PATH=/usr/sbin:/usr/bin:/sbin:/bin

# Lets the user reach a directory. One on the way that is closed, as root's home is, is replaced on this machine alone.
open_way_to() {
    [ "$1" = / ] && return
    open_way_to "$(dirname "$1")"
    [ -n "$(find "$1" -maxdepth 0 -perm -o=x)" ] && return
    local real entry
    real=$(mktemp -d "$scratch/real.XXXX")
    mount --rbind "$1" "$real"
    mount -t tmpfs -o mode=755 tmpfs "$1"
    for entry in "$real"/*/; do
        mount --rbind --mkdir "$entry" "$1/$(basename "$entry")"
    done
}
shopt -s dotglob nullglob
for dir in "${@:3}"; do open_way_to "$(realpath "$dir")"; done

mkdir -m 755 "$scratch/etc" "$scratch/work"
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$scratch/etc,workdir=$scratch/work" /etc
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir -m 777 /run/storage
# crun refuses a system with both kinds of cgroups. This hides one from this machine alone.
if mountpoint --quiet /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi
useradd --uid 4242 --no-create-home --no-log-init --home-dir "$home" tester

ip link set lo up
# This address is reserved for documentation, and stands in for a public host.
ip address add 203.0.113.7/32 dev lo
ip address add 10.9.8.7/32 dev lo
rm -f /etc/hosts /etc/resolv.conf
printf '%s\n' '127.0.0.1 localhost near.test' '203.0.113.7 public.test other.test' >/etc/hosts
: >/etc/resolv.conf

mkdir -p /etc/containers
printf '%s\n' '[engine]' 'runtime = "crun"' 'cgroup_manager = "cgroupfs"' 'events_logger = "file"' >/etc/containers/containers.conf
mkdir -p "$home/.config/containers"
printf '%s\n' '[storage]' 'driver = "vfs"' 'graphroot = "/run/storage/images"' >"$home/.config/containers/storage.conf"

touch "$scratch/ready"
# It ends when the test lets go of its input, and takes every other process with it.
read -r || true
