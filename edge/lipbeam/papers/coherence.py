"""How well a sound fits the lips, under a joint model of appearance parameters and MFCCs (thesis 4.6)."""

from dataclasses import dataclass

import numpy as np

from lipbeam.arrays import require
from lipbeam.audio.stft import RATE
from lipbeam.kernel import Float32
from lipbeam.papers.face import Track
from lipbeam.papers.mel import MFCC_STFT, mfccs
from lipbeam.vvad.gmm import Gmm
from lipbeam.vvad.hmm import Hmm


def joint_features(appearance: Track, sound: Float32) -> Float32:
    """Equation 4.22 at 50 Hz, for the frames in which the face is in view."""
    heard = mfccs(sound)
    joint = np.hstack([appearance.at(np.arange(len(heard)) * MFCC_STFT.hop / RATE), heard])
    return joint[~np.isnan(joint[:, 0])]


@dataclass(frozen=True)
class Coherence:
    gmm: Gmm
    hmm: Hmm

    def __post_init__(self) -> None:
        require(self.gmm.gaussians.n_dims == self.hmm.gaussians.n_dims, "gmm and hmm do not match")

    def fit(self, joint: Float32, by_hmm: bool) -> float:
        """log P_av (4.24), as the mean over frames, so that one tuning serves any length."""
        log_likelihood = self.hmm.log_likelihood(joint) if by_hmm else self.gmm.log_likelihoods(joint).sum()
        return float(log_likelihood) / max(len(joint), 1)
