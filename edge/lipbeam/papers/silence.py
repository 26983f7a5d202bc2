"""The thesis's decision rule (5.3.1): speech is whatever an HMM of silence finds unlikely."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from lipbeam.arrays import require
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

    def __post_init__(self) -> None:
        require(1 <= self.window_frames <= MAX_FRAMES, "window_frames is out of range")
        require(1 <= self.smoothing_frames <= MAX_FRAMES, "smoothing_frames is out of range")


class SilenceScorer:
    """How unlike silence the last few frames are."""

    def __init__(self, model: SilenceModel) -> None:
        self._hmm = model.hmm
        self._window: deque[Float32] = deque(maxlen=round(model.window_frames))
        self._surprises: deque[float] = deque(maxlen=round(model.smoothing_frames))

    def __call__(self, features: Float32) -> float:
        self._window.append(features)
        self._surprises.append(-self._hmm.log_likelihood(np.array(self._window)) / len(self._window))
        # Surprise grows with the square of the motion; asinh keeps loud speech from swamping the scale.
        return math.asinh(sum(self._surprises) / len(self._surprises))


@dataclass(frozen=True)
class FeatureModel:
    """All of a detector that is learnt: the features' main components, their silences, and a threshold."""

    pca: Pca
    silence: SilenceModel
    threshold: Threshold

    def __post_init__(self) -> None:
        require(len(self.pca.modes) == self.silence.hmm.gaussians.n_dims, "pca does not fit the HMM")


class SilenceDetector:
    def __init__(self, features: Features, model: FeatureModel) -> None:
        self._features, self._pca, self.threshold = features, model.pca, model.threshold
        self._scorer = SilenceScorer(model.silence)

    def score(self, mouth: Mouth, period_s: float) -> float:
        return self._scorer(self._pca.whiten(self._features(mouth, period_s)))
