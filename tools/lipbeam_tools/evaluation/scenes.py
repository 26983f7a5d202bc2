"""The scenes that `simulate` writes, as the measuring tools read them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.media.sound import SoundFile


@dataclass(frozen=True)
class Scene:
    folder: Path
    mix: Path
    video: Path
    far_end: Path | None
    geometry: Geometry

    def sound(self, name: str) -> np.ndarray:
        """`mix`, or at the first microphone the `target` or the `others`."""
        return SoundFile(self.folder / f"{name}.wav").read(RATE).squeeze()


def open_scene(folder: Path) -> Scene:
    try:
        (video,), geometry = folder.glob("video.*"), Geometry(**json.loads((folder / "geometry.json").read_bytes()))
    except (ValueError, TypeError, OSError) as error:
        raise LipbeamError(f"{folder} lacks the video or geometry.json that `simulate` writes.") from error
    return Scene(folder, folder / "mix.wav", video, next(folder.glob("far.wav"), None), geometry)


def open_scenes(folder: Path) -> list[Scene]:
    if not (mixes := sorted(folder.glob("*/mix.wav"))):
        raise LipbeamError(f"{folder} holds no scenes; make some with `lipbeam-tools simulate`.")
    return [open_scene(mix.parent) for mix in mixes]
