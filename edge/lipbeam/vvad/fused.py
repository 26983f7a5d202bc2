"""The default detector: flow, lip shape and appearance together, against models of both speech and silence.

A small perceptron reduces the measures' trends to one number. An HMM with a state for silence and a state
for speech follows that number from frame to frame.
"""

import math
from dataclasses import dataclass
from os import PathLike

import numpy as np

from lipbeam.arrays import check_shapes, require
from lipbeam.kernel import Float32
from lipbeam.model_file import read_part
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.detector import Threshold
from lipbeam.vvad.hmm import Hmm, forward
from lipbeam.vvad.measures import N_TRENDS, MouthMeasures, Trends

SILENCE, SPEECH = 0, 1


@dataclass(frozen=True)
class Perceptron:
    hidden_weights: Float32
    hidden_biases: Float32
    weights: Float32
    bias: float

    def __post_init__(self) -> None:
        check_shapes(self, hidden_weights=(N_TRENDS, "hidden"), hidden_biases=("hidden",), weights=("hidden",))

    def __call__(self, trends: Float32) -> Float32:
        """(n_frames, N_TRENDS) -> (n_frames, 1)"""
        return np.maximum(trends @ self.hidden_weights + self.hidden_biases, 0) @ self.weights[:, None] + self.bias


@dataclass(frozen=True)
class FusedModel:
    perceptron: Perceptron
    hmm: Hmm
    threshold: Threshold

    def __post_init__(self) -> None:
        require(self.hmm.gaussians.means.shape == (2, 1), "hmm must have two states of one dimension")

    def detector(self) -> "FusedDetector":
        return FusedDetector(self)


class SpeechOdds:
    """The log odds of speech after each frame's trends."""

    def __init__(self, perceptron: Perceptron, hmm: Hmm) -> None:
        self._perceptron, self._hmm = perceptron, hmm
        self._belief = hmm.start.astype(np.float64)

    def __call__(self, trends: Float32) -> float:
        densities = self._hmm.gaussians.log_densities(self._perceptron(trends[None]))
        before = math.log((self._belief[SPEECH] + 1e-12) / (self._belief[SILENCE] + 1e-12))
        forward(densities, self._hmm.transitions, self._belief)
        return before + float(densities[0, SPEECH] - densities[0, SILENCE])


class FusedDetector:
    def __init__(self, model: FusedModel) -> None:
        self.threshold = model.threshold
        self._measures, self._trends, self._odds = (
            MouthMeasures(),
            Trends(),
            SpeechOdds(model.perceptron, model.hmm),
        )

    def score(self, mouth: Mouth, period_s: float) -> float:
        return self._odds(self._trends(self._measures(mouth, period_s)[None], np.array([period_s], np.float32))[0])


def load_fused(path: str | PathLike[str] | None = None) -> FusedModel:
    """The only part of a model file that the default detector needs."""
    return read_part(FusedModel, path, "fused/")
