"""Undo the unknown gain of each frequency from the lips (Liu, Wang and Jackson, equations 4 to 12)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from lipbeam.arrays import check_shapes, require
from lipbeam.audio.stft import RATE, Stft, hamming
from lipbeam.kernel import Float32, Float64
from lipbeam.papers.face import Track
from lipbeam.papers.mel import mel_edges_hz, mel_filters
from lipbeam.vvad.gmm import Gaussians, is_distribution

N_BANDS = 12
STFT = Stft(hamming(512), 320)  # 32 ms with 12 ms of overlap


def band_powers(size: Track, sound: Float32) -> tuple[Float32, Float32]:
    """Lip width and height, and equation 4's (n_frames, N_BANDS), for the frames in which the face is in view."""
    powers = np.abs(STFT.analyse(sound)) ** 2 @ mel_filters(N_BANDS, STFT.n_bins)
    lips = size.at(np.arange(len(powers)) * STFT.hop / RATE)
    seen = ~np.isnan(lips[:, 0])
    return lips[seen], powers[seen]


@dataclass(frozen=True)
class BandModels:
    """A diagonal GMM for each band over lip width, lip height and power, split as equation 9 splits it."""

    weights: Float32  # (N_BANDS, n_kernels)
    lips: Gaussians  # N_BANDS * n_kernels of them
    powers: Float32  # like weights: each kernel's mean power

    def __post_init__(self) -> None:
        check_shapes(self, weights=(N_BANDS, "kernels"), powers=(N_BANDS, "kernels"))
        require(is_distribution(self.weights) and (self.powers >= 0).all(), "weights or powers are out of range")
        require(self.lips.means.shape == (self.weights.size, 2), "lips do not fit the weights")

    def expected_powers(self, lips: Float32) -> Float64:
        """Equation 11: (n_frames, 2) -> (n_frames, N_BANDS)"""
        densities = self.lips.log_densities(lips).reshape(-1, *self.weights.shape)
        return (softmax(densities + np.log(self.weights + 1e-30), axis=2) * self.powers).sum(2)

    def gains(self, size: Track, sound: Float32, n_bins: int) -> Float64:
        """Equation 12 at each band's centre, interpolated to `n_bins` from 0 to half the rate."""
        lips, powers = band_powers(size, sound)
        at_centres = np.sqrt(self.expected_powers(lips).sum(0) / (powers.sum(0) + 1e-20))
        return np.interp(np.linspace(0, RATE / 2, n_bins), mel_edges_hz(N_BANDS)[1:-1], at_centres)
