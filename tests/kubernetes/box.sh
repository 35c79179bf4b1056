#!/bin/sh
# The first process of a box. Usage: box.sh NAME FOLDER COMMAND...
# A kubelet would change the machine's sysctls and make top-level cgroups. In here it can do neither.
set -eu
name=$1 folder=$2
shift 2
[ $$ = 1 ] || { echo "box.sh must start in namespaces of its own." >&2 && exit 1; }

cover() {
    printf '%b' "$2" >"/run/covers/${1##*/}"
    mount --bind "/run/covers/${1##*/}" "$1"
}

hostname "$name"
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /sys/fs/cgroup/init
for pid in $(cat /sys/fs/cgroup/cgroup.procs); do
    echo "$pid" >/sys/fs/cgroup/init/cgroup.procs 2>/dev/null || true
done
mount -t tmpfs tmpfs /run
mkdir /run/covers
cover /etc/hosts "127.0.0.1 localhost $name\n"
[ ! -e /etc/resolv.conf ] || cover /etc/resolv.conf ""
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

if [ -d "$folder/lib" ]; then
    mount --bind "$folder/lib" /var/lib
    mount --bind "$folder/log" /var/log
    mount -t tmpfs tmpfs /opt
    mount -t tmpfs tmpfs /usr/libexec
    cover /proc/sys/vm/overcommit_memory 1
    cover /proc/sys/vm/panic_on_oom 0
    cover /proc/sys/kernel/panic 10
    cover /proc/sys/kernel/panic_on_oops 1
    cover /proc/sys/kernel/keys/root_maxkeys 1000000
    cover /proc/sys/kernel/keys/root_maxbytes 25000000
    mount --make-rshared /
fi
exec "$@"
