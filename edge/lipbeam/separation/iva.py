"""Independent vector analysis for two microphones, with the talker as the first output.

Each step weighs every frame by the inverse of one output's power there, so that the sum describes
the *other* source, and then solves a 2x2 generalised eigenproblem in each bin (Ono's auxiliary function).
Both outputs are projected back to the first microphone and so add up to it: one filter describes both.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lipbeam.kernel import Bool, Complex64, Float32, Float64, kernel
from lipbeam.separation.hermitian import loaded, normalised, output_power
from lipbeam.separation.history import N_BINS, History

BAND_BINS = 16  # 31 Hz: narrow enough to follow harmonics, wide enough to average out the phase
N_BANDS = N_BINS // BAND_BINS
BROAD_SPAN = 0.75  # of the spectrum, to 6 kHz; above that is mostly the microphones' own noise
POWER_FLOOR = 1e-3  # of an output's mean: bounds the weight of its pauses
BROAD_SHARE = 0.02  # of the whole spectrum's power in a band's variance, when refining
N_REFINEMENTS = 2
BLUR_BINS_S = 3.0  # with little data, neighbouring bins share it, as they would in shorter frames
MAX_BLUR_BINS = 16.0
SILENCE_EMPHASIS = 0.3  # the power of 1 / speech probability: more trusts the detector further than it deserves
MIN_OUTPUT_POWER = 1e-5  # of the microphone's mean over frequency: an empty band must not be scaled up to a voice
LOADING = 1e-5


def remainder_of(talker: Complex64) -> Complex64:
    """The filter that gives the first microphone less the talker."""
    remainder = -talker
    remainder[0] += 1
    return remainder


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
def band_powers(spectra: Float32, talker: Complex64, scales: Float32) -> Float32:
    """(2, n_frames, N_BANDS): each output's power, with each bin multiplied by its (2, N_BINS) scale."""
    out = np.empty((2, len(spectra), N_BANDS), np.float32)
    outputs, power = np.empty((4, N_BINS), np.float32), np.empty(N_BINS, np.float32)
    talker_planes = planes(talker)
    for t in range(len(spectra)):
        separate(spectra[t], talker_planes, outputs)
        for k in range(2):
            for f in range(N_BINS):
                power[f] = (outputs[2 * k, f] ** 2 + outputs[2 * k + 1, f] ** 2) * scales[k, f]
            for band in range(N_BANDS):
                total = np.float32(0)
                for f in range(BAND_BINS):
                    total += power[np.uint64(band * BAND_BINS + f)]
                out[k, t, band] = total / np.float32(BAND_BINS)
    return out


@kernel
def weighted_covariances(spectra: Float32, weights: Float32) -> Float32:
    """Sum x x^H over time, once for each set of weights.

    weights: (n_sets, n_frames, N_BANDS); returns (n_sets, 4, N_BINS)
    """
    out = np.zeros((len(weights), 4, N_BINS), np.float32)
    per_bin = np.empty(N_BINS, np.float32)
    for t in range(len(spectra)):
        frame = spectra[t]
        for k in range(len(weights)):
            total = out[k]
            for band in range(N_BANDS):
                for f in range(BAND_BINS):
                    per_bin[np.uint64(band * BAND_BINS + f)] = weights[k, t, band]
            for f in range(N_BINS):
                a, b, c, d = frame[0, f], frame[1, f], frame[2, f], frame[3, f]
                total[0, f] += per_bin[f] * (a * a + b * b)
                total[1, f] += per_bin[f] * (c * c + d * d)
                total[2, f] += per_bin[f] * (a * c + b * d)
                total[3, f] += per_bin[f] * (b * c - a * d)
    return out


@kernel
def talker_filter(others: Float32, talker: Float32) -> Complex64:
    """In each bin, the filter that passes least of `others` for what it passes of `talker`, projected back."""
    out = np.empty((2, others.shape[1]), np.complex64)
    for f in range(others.shape[1]):
        a1, a2, a = np.float64(others[0, f]), np.float64(others[1, f]), others[2, f] - 1j * others[3, f]
        b1, b2, b = np.float64(talker[0, f]), np.float64(talker[1, f]), talker[2, f] - 1j * talker[3, f]
        # With M = adj(B) A, the projector onto the eigenvector of the smaller eigenvalue is
        # (larger * I - M) / (larger - smaller). Its first column is the projected-back filter.
        m11, m22 = b2 * a1 - b * np.conj(a), b1 * a2 - np.conj(b) * a
        m21, m12 = b1 * np.conj(a) - np.conj(b) * a1, b2 * a - b * a2
        gap = math.sqrt(max(((m11 - m22) ** 2 + 4 * m12 * m21).real, 0.0) + 1e-18)
        out[0, f] = 0.5 + (m22 - m11) / (2 * gap)
        out[1, f] = -m21 / gap
    return out


def broadband(powers: Float32) -> Float32:
    return powers[:, :, : round(BROAD_SPAN * N_BANDS)].mean(2, keepdims=True)


def misordered_bands(powers: Float32, weights: Float32) -> Bool:
    """The bands whose outputs take turns the other way round from most (after Sawada, Araki and Makino).

    A step of the separator only ever mends a bin that disagrees with the whole. This also frees it
    when a large part of the spectrum has settled the wrong way.
    """
    lead = powers[0] / powers.sum(0)
    lead = (lead - weights @ lead) * np.sqrt(weights)[:, None]
    lead /= np.sqrt((lead**2).sum(0)) + np.float32(1e-6)
    agreement, n_broad = np.ones(lead.shape[1], np.float32), round(BROAD_SPAN * lead.shape[1])
    for _ in range(4):  # power iteration toward the pattern that the bands share
        pattern = lead[:, :n_broad] @ agreement[:n_broad]
        agreement = pattern @ lead / (np.linalg.norm(pattern) + np.float32(1e-6))
    return agreement < 0


@dataclass(frozen=True)
class Expectation:
    """What the talker's covariance should be like, and how many seconds of sound that belief counts for."""

    covariance: Float32
    worth_s: float


class Separator:
    """Two solutions. One ties all bins to one loudness, which keeps them in the same order and carries over
    from update to update. The other starts from it each time and lets bands differ, which separates better.
    """

    def __init__(self) -> None:
        self.talker = self._tied = np.zeros((2, N_BINS), np.complex64)
        self.covariance = np.zeros((4, N_BINS), np.float32)  # of the microphones
        self.sources = np.zeros((2, 4, N_BINS), np.float32)  # the normalised covariance behind each output

    def swap(self) -> None:
        self._tied, self.talker = remainder_of(self._tied), remainder_of(self.talker)
        self.sources = self.sources[::-1]

    def update(self, history: History, speech: Float64, expected: Expectation) -> None:
        """`speech` is the talker's speech probability in each frame of the history."""
        weights = history.weights / history.weights.sum()
        self.covariance = weighted_covariances(history.spectra, weights[None, :, None].repeat(N_BANDS, 2))[0]
        if not self._tied.any():  # start from a plain beam toward the talker
            white = np.zeros_like(self.covariance)
            white[:2] = 1
            self._tied = talker_filter(white, expected.covariance)
        # Frames where the lips are still count most toward what the talker's filter rejects. That orders
        # the two eigenvectors in every bin: the thesis's permutation fix (6.6), at every step.
        emphasis = np.array([weights * (speech + 0.03) ** -SILENCE_EMPHASIS, weights], np.float32)[:, :, None]
        powers = self._powers(history, self._tied)
        ordered = np.where(misordered_bands(powers, weights), powers[::-1], powers)
        self.talker = self._tied = self._solve(history, (emphasis / broadband(ordered)).repeat(N_BANDS, 2), expected)
        for _ in range(N_REFINEMENTS):
            powers = self._powers(history, self.talker)
            self.talker = self._solve(history, emphasis / (BROAD_SHARE * broadband(powers) + powers), expected)

    def _powers(self, history: History, talker: Complex64) -> Float32:
        """Each output's band powers, relative to their means over time."""
        floored = loaded(self.covariance, LOADING)
        means = np.array([output_power(floored, talker), output_power(floored, remainder_of(talker))])
        return (
            band_powers(history.spectra, talker, 1 / np.maximum(means, MIN_OUTPUT_POWER * floored[0].mean()))
            + POWER_FLOOR
        )

    def _solve(self, history: History, weights: Float32, expected: Expectation) -> Complex64:
        others, own = map(normalised, weighted_covariances(history.spectra, weights))
        self.sources = np.array([own, others])
        blur = min(BLUR_BINS_S / history.worth_s, MAX_BLUR_BINS)
        own, others = ndimage.gaussian_filter1d(self.sources, blur, truncate=2.5)
        own += expected.worth_s / history.worth_s * expected.covariance
        return talker_filter(loaded(others, LOADING), loaded(own, LOADING))
