"""How close an output is to the talker's own sound."""

import numpy as np
from scipy import fft

from lipbeam.audio.stft import RATE

SETTLING_S = 5  # gains are measured after this
SPAN = RATE // 10
SIR_TAPS = 512


def decibels(power: float, reference: float) -> float:
    return float(10 * np.log10((power + 1e-12) / (reference + 1e-12)))


def energy(sound: np.ndarray) -> float:
    return float(np.sum(np.square(sound, dtype=float)))


def si_sdr(talker: np.ndarray, output: np.ndarray) -> float:
    """Scale-invariant signal-to-distortion ratio, in dB."""
    scaled = talker * float(output @ talker) / (energy(talker) + 1e-20)
    return decibels(energy(scaled), energy(output - scaled))


def lost_percent(talker: np.ndarray, output: np.ndarray) -> float:
    """The share of the talker's loud tenths of a second that come out more than 10 dB too quiet."""
    wanted, got = (sound[: len(talker) // SPAN * SPAN].reshape(-1, SPAN) for sound in (talker, output))
    powers = (wanted**2).sum(1)
    loud = powers > 0.1 * powers.mean()
    return 100 * float(np.mean((wanted * got).sum(1)[loud] < 10**-0.5 * powers[loud]))


def sir(talker: np.ndarray, others: np.ndarray, output: np.ndarray) -> float:
    """Signal-to-interference ratio, in dB: the parts of the output that short filters of each source explain."""
    sources, size = np.array([talker, others], float), fft.next_fast_len(len(output) + SIR_TAPS, real=True)
    spectra = fft.rfft(np.vstack([sources, output]), size)
    lags = np.arange(SIR_TAPS)
    correlations = fft.irfft(spectra[:2, None].conj() * spectra, size)
    gram = np.block([[row[k][lags[:, None] - lags] for k in range(2)] for row in correlations])
    gram += 1e-9 * gram.diagonal().max() * np.eye(len(gram))
    shared = correlations[:, 2, lags - SIR_TAPS // 2].ravel()  # the filters are centred, to allow a little lead
    own = shared[:SIR_TAPS] @ np.linalg.solve(gram[:SIR_TAPS, :SIR_TAPS], shared[:SIR_TAPS])
    return decibels(own, max(shared @ np.linalg.solve(gram, shared) - own, 0))
