"""From folders of voices and noises to a post-filter."""

import hashlib
import importlib.util
from pathlib import Path

from lipbeam.errors import LipbeamError
from lipbeam.media.output import whole_or_nothing
from lipbeam.shipped import PACKAGE
from lipbeam_tools.postfilter.examples import write_examples
from lipbeam_tools.simulation.sounds import sound_files

N_SCENES = 1000
# Examples are stale once any of the code that made them changes.
MAKERS = [
    *(PACKAGE / name for name in ("audio", "engine", "speaking", "separation")),
    Path(__file__).parents[1] / "simulation",
]


def train_post_filter(speech: Path, noise: Path, out: Path, cache: Path, effort: float = 1) -> None:
    """`effort` scales both the number of scenes and the number of steps."""
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise LipbeamError(f"{out} cannot be trained without PyTorch and onnx; install lipbeam's `network` extra.")
    from lipbeam_tools.postfilter.fit import fit_network
    from lipbeam_tools.postfilter.network import export

    with whole_or_nothing(out) as partial:
        voices, noises = sound_files(speech), sound_files(noise)
        key = hashlib.sha256(ascii([(path.resolve(), path.stat().st_size) for path in voices + noises]).encode())
        for source in sorted(path for folder in MAKERS for path in folder.glob("*.py")):
            key.update(source.read_bytes())
        examples = write_examples(
            cache / f"scenes-{key.hexdigest()[:16]}", voices, noises, round(effort * N_SCENES) or 1
        )
        export(fit_network(examples, effort), partial)
