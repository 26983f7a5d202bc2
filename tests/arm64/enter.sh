#!/bin/bash
# Run a command as root where arm64 programs work. It has namespaces of its own, so the machine is left as it was.
set -euo pipefail
[ "$(id -u)" = 0 ] || exec sudo "$0" "$@"
if [ "$1" = --inside ]; then
    shift
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    exec "$@"
fi
# The identities can be mapped only from outside, and count only for a program that starts after that.
# shellcheck disable=SC2016
unshare --user --mount sh -c 'until grep -q . /proc/self/gid_map; do sleep 0.02; done; exec "$@"' - "$0" --inside "$@" <&0 &
until [ "$(readlink /proc/$!/ns/user)" != "$(readlink /proc/self/ns/user)" ]; do sleep 0.02; done
echo '0 0 65536' >/proc/$!/uid_map
echo '0 0 65536' >/proc/$!/gid_map
wait $!
