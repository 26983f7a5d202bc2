#!/bin/bash
# Under enter.sh: run a command in an arm64 root, on an emulated CPU. The checkout is at /mnt.
#   in_root.sh ROOT CPU COMMAND...
set -euo pipefail
root=$1 cpu=$2
shift 2
for folder in proc sys dev; do mount --rbind "/$folder" "$root/$folder"; done
mount --bind "$(dirname "$0")/../.." "$root/mnt"
# onnxruntime and LiteRT read the CPU's kind from here, and crash on the host's.
declare -A parts=([cortex-a53]=0xd03 [cortex-a72]=0xd08)
for n in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$n"
    printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: %s\nCPU revision\t: 3\n\n' "${parts[$cpu]}"
done >"$root/$cpu"
mount --bind "$root/$cpu" "$root/proc/cpuinfo"
exec env -i QEMU_CPU="$cpu" HOME=/root LANG=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin chroot "$root" "$@"
