"""The separator's passes over the history, which take nearly all of its time."""

import numpy as np

from lipbeam.kernel import Complex64, Float32, kernel
from lipbeam.separation.history import N_LONG_BINS

BAND_BINS = 16  # 31 Hz: narrow enough to follow harmonics, wide enough to average out the phase
N_BANDS = N_LONG_BINS // BAND_BINS
N_BROAD = N_BANDS * 3 // 4  # the bands up to 6 kHz; above that is mostly the microphones' own noise
POWER_FLOOR = 1e-3  # of an output's mean: bounds the weight of its pauses
BROAD_SHARE = 0.02  # of the whole spectrum's power in a band's variance, when refining


@kernel
def separate(frame: Float32, talker: Float32, out: Float32) -> None:
    """Both outputs of one frame. All are (4, n_bins): real and imaginary of the first, then the second."""
    for f in range(frame.shape[1]):
        a, b, c, d = frame[0, f], frame[1, f], frame[2, f], frame[3, f]
        real = talker[0, f] * a - talker[1, f] * b + talker[2, f] * c - talker[3, f] * d
        imaginary = talker[0, f] * b + talker[1, f] * a + talker[2, f] * d + talker[3, f] * c
        out[0, f], out[1, f], out[2, f], out[3, f] = real, imaginary, a - real, b - imaginary


@kernel
def planes(filters: Complex64) -> Float32:
    return np.stack((filters[0].real, filters[0].imag, filters[1].real, filters[1].imag))


@kernel
def frame_powers(frame: Float32, talker: Float32, scales: Float32, scratch: Float32, out: Float32) -> None:
    """out: (2, N_BANDS), each output's power, with each bin multiplied by its (2, N_LONG_BINS) scale."""
    separate(frame, talker, scratch)
    for k in range(2):
        real, imaginary, scale = scratch[2 * k], scratch[2 * k + 1], scales[k]
        for f in range(N_LONG_BINS):
            real[f] = (real[f] ** 2 + imaginary[f] ** 2) * scale[f]
        for band in range(N_BANDS):
            total = np.float32(0)
            for f in range(BAND_BINS):
                total += real[np.uint64(band * BAND_BINS + f)]
            out[k, band] = total / np.float32(BAND_BINS) + np.float32(POWER_FLOOR)


@kernel
def band_powers(spectra: Float32, talker: Complex64, scales: Float32) -> Float32:
    """`frame_powers` of every frame: (n_frames, 2, N_BANDS)"""
    out, scratch = np.empty((len(spectra), 2, N_BANDS), np.float32), np.empty((4, N_LONG_BINS), np.float32)
    talker_planes = planes(talker)
    for t in range(len(spectra)):
        frame_powers(spectra[t], talker_planes, scales, scratch, out[t])
    return out


@kernel
def add_products(weights: Float32, a: Float32, b: Float32, sign: float, c: Float32, d: Float32, out: Float32) -> None:
    """out += weights (a b + sign c d). One loop over all four rows takes nearly three times as long."""
    for f in range(N_LONG_BINS):
        out[f] += weights[f] * (a[f] * b[f] + np.float32(sign) * c[f] * d[f])


@kernel
def add_covariances(frame: Float32, weights: Float32, per_bin: Float32, out: Float32) -> None:
    """Add one frame's x x^H to several (4, N_LONG_BINS) sums, each under its own (N_BANDS,) weights."""
    a, b, c, d = frame[0], frame[1], frame[2], frame[3]
    for k in range(len(out)):
        for band in range(N_BANDS):
            weight = weights[k, band]
            for f in range(BAND_BINS):
                per_bin[np.uint64(band * BAND_BINS + f)] = weight
        add_products(per_bin, a, a, 1.0, b, b, out[k, 0])
        add_products(per_bin, c, c, 1.0, d, d, out[k, 1])
        add_products(per_bin, a, c, 1.0, b, d, out[k, 2])
        add_products(per_bin, b, c, -1.0, a, d, out[k, 3])


@kernel
def tied_covariances(spectra: Float32, weights: Float32) -> Float32:
    """Sum x x^H over time under (n_frames, n_sets) weights: (n_sets, 4, N_LONG_BINS)"""
    out, per_bin = np.zeros((weights.shape[1], 4, N_LONG_BINS), np.float32), np.empty(N_LONG_BINS, np.float32)
    per_band = np.empty((len(out), N_BANDS), np.float32)
    for t in range(len(spectra)):
        for k in range(len(out)):
            per_band[k] = weights[t, k]
        add_covariances(spectra[t], per_band, per_bin, out)
    return out


@kernel
def refined_covariances(spectra: Float32, talker: Complex64, scales: Float32, emphasis: Float32) -> Float32:
    """Likewise, with each band's weight divided by the output's power there. One pass: the history outgrows caches."""
    out, scratch = np.zeros((2, 4, N_LONG_BINS), np.float32), np.empty((4, N_LONG_BINS), np.float32)
    per_band, talker_planes = np.empty((2, N_BANDS), np.float32), planes(talker)
    for t in range(len(spectra)):
        frame_powers(spectra[t], talker_planes, scales, scratch, per_band)
        for k in range(2):
            broad = np.float32(BROAD_SHARE / N_BROAD) * per_band[k, :N_BROAD].sum()
            for band in range(N_BANDS):
                per_band[k, band] = emphasis[t, k] / (broad + per_band[k, band])
        add_covariances(spectra[t], per_band, scratch[0], out)
    return out
