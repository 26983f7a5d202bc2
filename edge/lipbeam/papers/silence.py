"""The thesis's decision rule (5.3.1): speech is whatever an HMM of silence finds unlikely."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from lipbeam.arrays import check_shapes, require
from lipbeam.kernel import Float32
from lipbeam.papers.features import Features
from lipbeam.papers.pca import Pca
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.detector import Threshold
from lipbeam.vvad.hmm import Hmm

MAX_FRAMES = 250


@dataclass(frozen=True)
class SilenceModel:
    hmm: Hmm
    window_frames: float
    smoothing_frames: float
    compressed: float = 0  # 1: surprises are smoothed as logarithms, so that one twitch does not pass for speech

    def __post_init__(self) -> None:
        require(1 <= self.window_frames <= MAX_FRAMES, "window_frames is out of range")
        require(1 <= self.smoothing_frames <= MAX_FRAMES, "smoothing_frames is out of range")
        require(self.compressed in (0, 1), "compressed is neither 0 nor 1")


class SilenceScorer:
    """How unlike silence the last few frames are."""

    def __init__(self, model: SilenceModel) -> None:
        self._hmm, self._compressed = model.hmm, model.compressed
        self._least = -float(model.hmm.gaussians.log_densities(model.hmm.gaussians.means).max())
        self._window: deque[Float32] = deque(maxlen=round(model.window_frames))
        self._surprises: deque[float] = deque(maxlen=round(model.smoothing_frames))

    def __call__(self, features: Float32) -> float:
        self._window.append(features)
        surprise = -self._hmm.log_likelihood(np.array(self._window)) / len(self._window)
        self._surprises.append(math.log1p(max(surprise - self._least, 0)) if self._compressed else surprise)
        smoothed = sum(self._surprises) / len(self._surprises)
        # Surprise grows with the square of the motion; asinh keeps loud speech from swamping the scale.
        return smoothed if self._compressed else math.asinh(smoothed)


@dataclass(frozen=True)
class FeatureModel:
    """All of a detector that is learnt: the features' main components, their silences, and a threshold."""

    pca: Pca
    taps: Float32  # a filter over frames, newest first. If they sum to 0, the look of a face drops out
    silence: SilenceModel
    threshold: Threshold

    def __post_init__(self) -> None:
        check_shapes(self, taps=("taps",))
        require(len(self.taps) <= MAX_FRAMES, "taps are too many")
        require(len(self.pca.modes) == self.silence.hmm.gaussians.n_dims, "pca does not fit the HMM")

    @property
    def reads_change(self) -> bool:
        return len(self.taps) > 1


class FrameFilter:
    """Filters vectors over frames, as if the first had always been there."""

    def __init__(self, taps: Float32) -> None:
        self._taps = taps
        self._recent: deque[Float32] = deque(maxlen=len(taps))

    def __call__(self, vector: Float32) -> Float32:
        self._recent.extendleft([vector] * (1 if self._recent else len(self._taps)))
        return self._taps @ np.array(self._recent)


class SilenceDetector:
    def __init__(self, features: Features, model: FeatureModel) -> None:
        self._features, self._pca, self.threshold = features, model.pca, model.threshold
        self._filter, self._scorer = FrameFilter(model.taps), SilenceScorer(model.silence)

    def score(self, mouth: Mouth, period_s: float) -> float:
        return self._scorer(self._filter(self._pca.whiten(self._features(mouth, period_s))))
