"""Build hook: take the face models from their makers' wheel, so that an installed package needs no network."""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The last release that carries the models. Only data is taken, so one platform's wheel serves them all.
WHEEL = ["--python-version", "3.11", "--platform", "manylinux_2_28_x86_64", "mediapipe==0.10.21"]
DESTINATION = "edge/lipbeam/vision/networks"
SHA256 = {
    "face_landmark/face_landmark.tflite": "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    "face_detection/face_detection_short_range.tflite": (
        "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8"
    ),
    "face_detection/face_detection_full_range_sparse.tflite": (
        "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1"
    ),
}


def is_intact(path: Path, digest: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest


def fetch_face_models(folder: Path) -> None:
    paths = {member: folder / Path(member).name for member in SHA256}
    if all(is_intact(paths[member], digest) for member, digest in SHA256.items()):
        return
    with tempfile.TemporaryDirectory() as scratch:
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*download, "--dest", scratch, *WHEEL], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            for member, digest in SHA256.items():
                content = wheel.read(f"mediapipe/modules/{member}")
                if hashlib.sha256(content).hexdigest() != digest:
                    raise RuntimeError(f"{member} in {WHEEL[-1]} does not have the expected SHA-256")
                paths[member].write_bytes(content)


class FaceModelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        fetch_face_models(Path(self.root, DESTINATION))
