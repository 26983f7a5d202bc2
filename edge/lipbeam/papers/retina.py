"""The thesis's baseline: a retina-like band-pass of the mouth, and how fast its spectrum changes (5.4.2)."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from lipbeam.arrays import require
from lipbeam.kernel import Float32, Float64
from lipbeam.papers.silence import MAX_FRAMES
from lipbeam.vision.mouth import PATCH_HEIGHT, PATCH_WIDTH, Mouth
from lipbeam.vvad.detector import Threshold

CENTRE_PIXELS, SURROUND_PIXELS = 1.0, 3.0
SURROUND_MEMORY = 0.5  # the surround lags, which makes the filter a band-pass in time as well
TAPER = np.outer(np.hanning(PATCH_HEIGHT), np.hanning(PATCH_WIDTH)).astype(np.float32)
LEAST_SILENCE_FRAMES = 20  # T_F of thesis 5.6


@dataclass(frozen=True)
class RetinaModel:
    leak: float  # of the integrator, per frame
    threshold: Threshold
    # Models of format 1 set their threshold for the total energy, and for a score that is held at its peak.
    by_frequency: float = 1
    hold_frames: float = 1

    def __post_init__(self) -> None:
        require(0 <= self.leak < 1, "leak is out of range")
        require(self.by_frequency in (0, 1), "by_frequency is neither 0 nor 1")
        require(1 <= self.hold_frames <= MAX_FRAMES, "hold_frames is out of range")


class RetinaDetector:
    def __init__(self, model: RetinaModel) -> None:
        self._model, self.threshold = model, model.threshold
        self._surround: Float32 | None = None
        self._before: Float32 | None = None
        self._activity = self._weight = 0.0
        self._recent: deque[float] = deque(maxlen=round(model.hold_frames))

    def score(self, mouth: Mouth, period_s: float) -> float:
        light = mouth.patch / (mouth.patch.mean() + 1e-3)
        surround = ndimage.gaussian_filter(light, SURROUND_PIXELS)
        if self._surround is not None:
            surround += SURROUND_MEMORY * (self._surround - surround)
        band = ndimage.gaussian_filter(light, CENTRE_PIXELS) - surround
        # Amplitudes do not change when the mouth only shifts, as it does when the head moves.
        now = np.abs(fft.rfft2(band * TAPER)) if self._model.by_frequency else np.log((band**2).mean() + 1e-6)
        if self._before is not None:
            change = np.linalg.norm(now - self._before)
            if self._model.by_frequency:
                change /= np.linalg.norm(now) + 1e-6
            self._weight = self._model.leak * self._weight + 1
            self._activity += (float(change) - self._activity) / self._weight
        self._surround, self._before = surround, now
        self._recent.append(self._activity)
        return math.log(max(self._recent) + 1e-4)


def without_short_silences(scores: Float64, n_frames: int = LEAST_SILENCE_FRAMES) -> Float64:
    """At every threshold, a silence of under `n_frames` becomes speech, and a longer one is kept whole.

    That is known only `n_frames` later, so it needs the recording. A silence that an end cuts off is kept.
    """
    padded = np.pad(scores, n_frames, constant_values=-np.inf)
    return ndimage.grey_closing(padded, n_frames)[n_frames:-n_frames]
