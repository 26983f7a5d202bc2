#!/bin/bash
# Gather all that install.sh needs into a folder: this one, lipbeam's wheel, and the pinned arm64 wheels.
#   bundle.sh PYTHON FOLDER
set -euo pipefail
python=$1 bundle=$2 here=$(dirname "$0")
rm -rf "$bundle"
cp -rL "$here" "$bundle"
"$python" -m pip download --quiet --no-deps --only-binary=:all: --python-version 3.13 --dest "$bundle/wheels" \
    --platform=manylinux{2014,_2_{26,27,28,31,34,39}}_aarch64 --requirement "$here/requirements.lock"
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$bundle/wheels" "$here/.."
id=$(cd "$bundle" && find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
echo "${id:0:12}" >"$bundle/id"
