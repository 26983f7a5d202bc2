"""The thesis's baseline: a retina-like band-pass of the mouth, and how fast its energy changes (5.4.2)."""

import math
from collections import deque
from dataclasses import dataclass

from scipy import ndimage

from lipbeam.arrays import require
from lipbeam.kernel import Float32
from lipbeam.papers.silence import MAX_FRAMES
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.detector import Threshold

CENTRE_PIXELS, SURROUND_PIXELS = 1.0, 3.0
SURROUND_MEMORY = 0.5  # the surround lags, which makes the filter a band-pass in time as well


@dataclass(frozen=True)
class RetinaModel:
    leak: float  # of the integrator, per frame
    min_silence_frames: float
    threshold: Threshold

    def __post_init__(self) -> None:
        require(0 <= self.leak < 1, "leak is out of range")
        require(1 <= self.min_silence_frames <= MAX_FRAMES, "min_silence_frames is out of range")


class RetinaDetector:
    def __init__(self, model: RetinaModel) -> None:
        self._leak, self.threshold = model.leak, model.threshold
        self._surround: Float32 | None = None
        self._energy: float | None = None
        self._activity = self._weight = 0.0
        self._recent: deque[float] = deque(maxlen=round(model.min_silence_frames))

    def score(self, mouth: Mouth, period_s: float) -> float:
        light = mouth.patch / (mouth.patch.mean() + 1e-3)
        surround = ndimage.gaussian_filter(light, SURROUND_PIXELS)
        if self._surround is not None:
            surround += SURROUND_MEMORY * (self._surround - surround)
        # By Parseval's theorem this is also the energy of the filtered patch's spectrum.
        energy = math.log(((ndimage.gaussian_filter(light, CENTRE_PIXELS) - surround) ** 2).mean() + 1e-6)
        if self._energy is not None:
            self._weight = self._leak * self._weight + 1
            self._activity += (abs(energy - self._energy) - self._activity) / self._weight
        self._surround, self._energy = surround, energy
        self._recent.append(self._activity)
        return math.log(max(self._recent) + 1e-4)  # silent only if all of the last frames were
