#!/bin/bash
# Gather all that install.sh needs into a folder: this one, lipbeam's wheel, and the pinned arm64 wheels.
#   bundle.sh PYTHON FOLDER
set -euo pipefail
python=$1 bundle=$2 here=$(dirname "$0")
rm -rf "$bundle"
mkdir -p "$(dirname "$bundle")"
cp -rL "$here" "$bundle"
"$python" -m pip download --quiet --no-deps --only-binary=:all: --python-version 3.13 --dest "$bundle/wheels" \
    --platform=manylinux{2014,_2_{26,27,28,31,34,39}}_aarch64 --requirement "$here/requirements.lock"
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$bundle/whole" "$here/.."
# The desktop tools stay behind: among them are stand-ins for sudo, systemctl and the camera.
"$python" -m wheel unpack --dest "$bundle/whole" "$bundle"/whole/*.whl >/dev/null
rm -r "$bundle"/whole/*/lipbeam_tools
sed -i /lipbeam_tools/d "$bundle"/whole/*/*.dist-info/entry_points.txt
# With fixed dates, the same code gives the same id.
SOURCE_DATE_EPOCH=315532800 "$python" -m wheel pack --dest-dir "$bundle/wheels" "$bundle"/whole/*/ >/dev/null
rm -r "$bundle/whole"
id=$(cd "$bundle" && find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
echo "${id:0:12}" >"$bundle/id"
