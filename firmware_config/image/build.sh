#!/bin/bash
# Build a flashable image with rpi-image-gen, around the same installer that `make deploy` runs.
#   build.sh BUNDLE FOLDER BOARD CARD
set -euo pipefail
bundle=$(realpath "$1") folder=$(realpath -m "$2") board=$3 card=$4
declare -A device_layers=([pi4]=rpi4 [pi5]=rpi5 [zero2w]=rpizero2w)
fail() { echo "$*" >&2; exit 1; }
[ -n "${device_layers[${board:-none}]:-}" ] || fail "Name the Pi, as BOARD= one of: ${!device_layers[*]}"
[ -f "$bundle/cards/$card/profile.toml" ] || fail "Name the sound card, as CARD= one of: $(cd "$bundle/cards" && echo *)"
command -v rpi-image-gen >/dev/null ||
    fail "rpi-image-gen 2.8 is not on the PATH. It runs on an arm64 Debian or Raspberry Pi OS: see docs/device.md."

mkdir -p "$folder"/{config,layer}
cat >"$folder/config/lipbeam.yaml" <<END
device:
  layer: ${device_layers[$board]}
  hostname: lipbeam
  user1sudo: nopasswd # the default purges sudo, and the only login is by key
image:
  layer: image-rpios
  name: lipbeam-$board-$card
  boot_part_size: 300%
  root_part_size: 200%
layer:
  base: trixie-minbase
  app: lipbeam
END
layer=$(sed "s/@BOARD@/$board/; s/@CARD@/$card/" "$bundle/image/layer.yaml")
echo "${layer/@BUNDLE@/"$(printf %q "$bundle")"}" >"$folder/layer/lipbeam.yaml"
cd "$folder"
rpi-image-gen build -S "$folder" -c lipbeam.yaml
echo "Write this with Raspberry Pi Imager:" "$folder/work/image-lipbeam-$board-$card/"*.img
