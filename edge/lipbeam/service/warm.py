"""Load or compile every kernel that the parts use, so that none of them stalls on its first call."""

import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from pickle import UnpicklingError

import numba
import numpy as np

from lipbeam.audio.level import LevelControl
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.resampler import Resampler
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.audio_path import AudioPath
from lipbeam.engine.estimator import Estimator
from lipbeam.engine.messages import Cues, FaceCue
from lipbeam.geometry import Geometry
from lipbeam.model import Model
from lipbeam.separation.change import N_RECENT
from lipbeam.separation.history import HOP
from lipbeam.service.profile import Profile
from lipbeam.shipped import PACKAGE

N_ECHO_BLOCKS = 30  # enough to find the delay and start the filters


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def warm_audio(profile: Profile) -> Callable[[], None]:
    """Returns a function that does one more block's work."""
    path, level = AudioPath(None, PostFilter(profile.post_filter)), LevelControl(True)
    resampler, blocks = Resampler(3 * RATE, RATE, 2), itertools.cycle(noise(4 * N_ECHO_BLOCKS, 3 * BLOCK))

    def step() -> None:
        microphones = resampler(np.tile(next(blocks), (2, 1)))
        level(path(microphones, microphones[0])[0], 0.0, 0.0, 0.0)

    for _ in range(N_ECHO_BLOCKS):
        step()
    return step


def warm_estimator() -> None:
    estimator = Estimator(Geometry(0.05, 60))
    estimator.see(Cues(0.0, (FaceCue(0, 0.5, 0.2, 0.0),)))
    for n, hop in enumerate(noise(N_RECENT, 2, HOP), 1):
        estimator.hear(hop, may_update=n == N_RECENT)


def warm_vision(profile: Profile, model: Model) -> None:
    from lipbeam.vision.mouth import view_mouth
    from lipbeam.vvad.detectors import detector_maker

    detector = detector_maker(profile.vad)(model)
    for _ in range(2):
        detector.score(view_mouth(np.zeros((64, 64, 3), np.uint8), 32 + noise(468, 3)), 0.04)


def healing(warm: Callable[[], object]) -> None:
    """A power cut can leave numba's cache cut off. Then it is deleted, and the kernels compile again."""
    try:
        warm()
    except (EOFError, UnpicklingError):
        print("lipbeam: the compiled kernels are damaged.", file=sys.stderr)
        for path in Path(numba.config.CACHE_DIR or PACKAGE).rglob("*.nb[ic]"):  # type: ignore[attr-defined]
            path.unlink()
        warm()
