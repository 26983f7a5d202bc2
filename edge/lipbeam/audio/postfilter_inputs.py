"""What the post-filter's network reads. Nothing here depends on how loud the input is."""

import math
import operator

import numpy as np

from lipbeam.audio.finisher import ECHO, FAR_END, REMAINDER, SECOND_MIC, TALKER
from lipbeam.audio.stft import BLOCK, N_BINS, RATE, Stft, hann
from lipbeam.kernel import Complex64, Float32, kernel

STFT = Stft(np.sqrt(hann(2 * BLOCK)), BLOCK)
N_FEATURES = 16
# The fields of a Context that a post-filter of format 1 reads, in its order, each with its usual size.
# Dividing by that and squashing gives the network numbers near 1.
CONTEXT_INPUTS = {
    "hear_all": 1,
    "far_end_active": 1,
    "face_seen": 1,
    "speech": 1,
    "opening": 2,
    "opening_change": 2,
    "bearing_known": 1,
    "lead_s": 3e-4,
    "talker_by_lips": 6,
    "remainder_by_lips": 6,
    "talker_by_place": 4,
    "remainder_by_place": 4,
    "lone": 1,
    "worth_s": 8,
    "misfit": 0.2,
    "remainder_share": 1,
}
N_CONTEXT = len(CONTEXT_INPUTS)
CONTEXT_SCALES = np.array(list(CONTEXT_INPUTS.values()), np.float32)
LEAD, BEARING_KNOWN = map(list(CONTEXT_INPUTS).index, ("lead_s", "bearing_known"))
context_row = operator.attrgetter(*CONTEXT_INPUTS)
SMOOTHING = 0.2  # per frame: about a phoneme
LEVEL_FRAMES = 400
FLOOR_RISE = 1.01  # per frame: the noise floor may climb 4 dB a second
LOG_SCALE = 0.2


@kernel
def power(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def describe_bins(spectra: Complex64, contexts: Float32, levels: Float32, means: Complex64, out: Float32) -> None:
    """Levels of each signal, and how each pair of them agrees in phase, now and on average.

    spectra: (n_frames, N_SIGNALS, N_BINS)
    contexts: (n_frames, N_CONTEXT), left squashed
    levels:  (3,), carried between calls: frames seen, and the mean powers of the microphone and far end
    means:   (9, N_BINS), carried between calls
    out:     (N_BINS, n_frames, N_FEATURES)
    """
    rate, tiny = np.float32(SMOOTHING), np.float32(1e-6)
    for t, frame in enumerate(spectra):
        near = far = np.float32(0)
        for f in range(N_BINS):
            near += power(frame[TALKER, f] + frame[REMAINDER, f])
            far += power(frame[FAR_END, f])
        levels[0] = min(levels[0] + 1, LEVEL_FRAMES)
        levels[1] += (near / N_BINS - levels[1]) / levels[0]
        levels[2] += (far / N_BINS - levels[2]) / levels[0]
        scale, far_scale = np.float32(1 / (levels[1] + 1e-14)), np.float32(1 / (levels[2] + 1e-10))
        turn = np.complex64(np.exp(-1j * math.pi * RATE / BLOCK * contexts[t, LEAD]))
        steering = np.complex64(contexts[t, BEARING_KNOWN])
        for f in range(N_BINS):
            talker, remainder, second, echo = (
                frame[TALKER, f],
                frame[REMAINDER, f],
                frame[SECOND_MIC, f],
                frame[ECHO, f],
            )
            first = talker + remainder
            split, aim = talker * np.conj(remainder), second * np.conj(first) * steering
            steering *= turn
            now = (power(talker), power(remainder), power(first), power(second), power(echo))
            for k in range(5):
                means[k, f] += rate * (now[k] - means[k, f])
            means[5, f] += rate * (split - means[5, f])
            means[6, f] += rate * (aim - means[6, f])
            means[7, f] += rate * (first * np.conj(echo) - means[7, f])
            mean = (means[0, f].real, means[1, f].real, means[2, f].real, means[3, f].real, means[4, f].real)
            floor = (
                min(mean[2], means[8, f].real * np.float32(FLOOR_RISE) + tiny / scale) if levels[0] > 10 else mean[2]
            )
            means[8, f] = floor

            row = out[f, t]
            for k, level in enumerate((now[0], now[1], now[2], now[4], mean[0], mean[1], floor)):
                row[k] = np.float32(LOG_SCALE) * math.log(level * scale + tiny) + np.float32(0.8)
            row[7] = np.float32(LOG_SCALE) * math.log(power(frame[FAR_END, f]) * far_scale + tiny) + np.float32(0.8)
            small = tiny / scale
            split *= np.float32(2) / (now[0] + now[1] + small)
            mean_split = means[5, f] * (np.float32(2) / (mean[0] + mean[1] + small))
            aim *= np.float32(2) / (now[2] + now[3] + small)
            row[8], row[9], row[10], row[11] = split.real, split.imag, mean_split.real, mean_split.imag
            row[12], row[13] = aim.real, aim.imag
            row[14] = np.float32(2) * means[6, f].real / (mean[2] + mean[3] + small)
            row[15] = power(means[7, f] / (mean[2] + small)) * (mean[2] + small) / (mean[4] + small)
        for k in range(N_CONTEXT):
            contexts[t, k] = math.tanh(contexts[t, k] / CONTEXT_SCALES[k])


class NetworkInputs:
    def __init__(self) -> None:
        self._levels = np.zeros(3, np.float32)
        self._means = np.zeros((9, N_BINS), np.complex64)

    def __call__(self, spectra: Complex64, contexts: Float32, features: Float32) -> None:
        """Fill in the next frames' (N_BINS, n_frames, N_FEATURES) features, and squash their contexts in place."""
        describe_bins(spectra, contexts, self._levels, self._means, features)
