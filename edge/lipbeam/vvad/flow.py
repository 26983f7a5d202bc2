"""The thesis's generic detector (chapter 6): flow magnitudes, PCA and an HMM of silence."""

from dataclasses import dataclass

import numpy as np

from lipbeam.arrays import require
from lipbeam.kernel import Float32
from lipbeam.pca import Pca
from lipbeam.vision.flow import MouthMotion
from lipbeam.vision.mouth import PATCH_HEIGHT, PATCH_WIDTH, Mouth
from lipbeam.vvad.silence import SilenceModel, SilenceScorer, Threshold

N_MAGNITUDES = PATCH_HEIGHT * PATCH_WIDTH // 4 ** (MouthMotion.FINEST_LEVEL + 1)
KNEE_PIXELS = 0.3  # motion above this is compressed, so that one twitch does not fill the window


class FlowMagnitudes:
    def __init__(self) -> None:
        self._motion = MouthMotion()

    def __call__(self, mouth: Mouth, period_s: float) -> Float32:
        down, right = self._motion(mouth.patch, period_s)
        return np.log(np.hypot(down, right).ravel() + np.float32(KNEE_PIXELS))


@dataclass(frozen=True)
class FlowModel:
    pca: Pca
    silence: SilenceModel
    threshold: Threshold

    def __post_init__(self) -> None:
        require(self.pca.modes.shape == (self.silence.hmm.gaussians.n_dims, N_MAGNITUDES), "pca does not fit")


class FlowDetector:
    def __init__(self, model: FlowModel) -> None:
        self._pca, self.threshold = model.pca, model.threshold
        self._magnitudes = FlowMagnitudes()
        self._scorer = SilenceScorer(model.silence)

    def score(self, mouth: Mouth, period_s: float) -> float:
        return self._scorer(self._pca.whiten(self._magnitudes(mouth, period_s)))
