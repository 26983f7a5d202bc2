"""Mel filter banks and MFCCs (thesis 3.5)."""

from functools import cache

import numpy as np
from scipy import fft

from lipbeam.audio.stft import RATE, Stft, hamming
from lipbeam.kernel import Float32, Float64

N_MFCCS, N_MFCC_BANDS = 12, 24
MFCC_STFT = Stft(hamming(RATE // 50), RATE // 50)  # 20 ms


def mel_edges_hz(n_bands: int) -> Float64:
    """Evenly spaced on the mel scale (3.17). All but the first and last are the bands' centres."""
    return 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), n_bands + 2))


@cache
def mel_filters(n_bands: int, n_bins: int) -> Float32:
    """(n_bins, n_bands) triangles that overlap by half."""
    frequencies_hz, edges_hz = np.linspace(0, RATE / 2, n_bins), mel_edges_hz(n_bands)
    triangles = [np.interp(frequencies_hz, edges_hz[band : band + 3], (0, 1, 0)) for band in range(n_bands)]
    return np.array(triangles, np.float32).T


def mfccs(sound: Float32) -> Float32:
    """(n_frames, N_MFCCS), without the zeroth, and less their means, so that level and channel drop out."""
    bands = np.abs(MFCC_STFT.analyse(sound)) @ mel_filters(N_MFCC_BANDS, MFCC_STFT.n_bins)
    cepstra = fft.dct(np.log(bands + np.float32(1e-3 * bands.mean() + 1e-12)), norm="ortho")[:, 1 : N_MFCCS + 1]
    return cepstra - cepstra.mean(0)
