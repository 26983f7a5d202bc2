"""Hold the network to the decision: it may not remove nearly all of a loud sound from someone who is to be kept.

It is still free to choose among bins, so this costs nothing where it has found the voice.
"""

import numpy as np

from lipbeam.audio.finisher import REMAINDER, TALKER, Context
from lipbeam.audio.stft import N_BINS, power
from lipbeam.kernel import Complex64, Float32, kernel, scratch

MIDDLE = N_BINS // 2  # an "s" has the upper half to itself
# Each half's gain fades out across the other, or the voice would have an edge at 4 kHz.
REACH = np.array([np.linspace(2, 0, N_BINS), np.linspace(-1, 3, N_BINS)], np.float32).clip(0, 1)
N_CANCELLED_BINS = 145  # above 7.2 kHz sound is aliased, and the echo of a drifting loudspeaker cannot be cancelled
LEAST_GAIN = 0.5  # higher loses fewer words, and lets more of the room through with them
# A loud sound is above these shares of the microphone's usual power, of the steady noise, of what is not kept, and of
# the room: what the network removes while the lips are still.
OF_USUAL, OF_NOISE, OF_REST, OF_ROOM = 0.03, 6.0, 0.3, 3.0
ROOM_LEARNING, ROOM_FORGETTING = 0.01, 0.001  # per frame: a second of still lips, and ten seconds of any
# The room climbs from this share of the usual power, and a frame counts as at most so many times what it has reached.
# Or a word that the detector missed would be taken for the room.
FAINT, MAX_ROOM_STEP = 0.01, 3.0
YOUNG_S = 3.0  # a beam that rests on so little sound may have lost half of a voice to the remainder
SMOOTHING = 0.3  # per frame


@kernel
def raise_gain(
    spectra: Complex64,
    n_bins: int,
    share: float,
    least: float,
    stillness: float,
    usual: float,
    noise: Float32,
    means: Float32,
    out: Complex64,
) -> None:
    """Move the first `n_bins` of `out` toward what is to be kept: the talker's output, and `share` of the remainder.

    means: (2, 4), carried between calls: each half's power that is to be kept, that is not, in `out` and of the room
    """
    kept_share, steps = np.float32(share), scratch((2,), np.float32)
    for half, (first, end) in enumerate(((0, MIDDLE), (MIDDLE, n_bins))):
        inside = outside = shared = steady = np.float32(0)
        for f in range(first, end):
            kept = spectra[TALKER, f] + kept_share * spectra[REMAINDER, f]
            inside += power(kept)
            outside += power(spectra[REMAINDER, f])
            shared += out[f].real * kept.real + out[f].imag * kept.imag
            steady += noise[f]
        mean = means[half]
        for k, now in enumerate((inside, outside * np.float32(1 - share) ** 2, shared)):
            mean[k] += SMOOTHING * (now - mean[k]) + 1e-30
        removed = min(max(float(inside - shared), 0.0), MAX_ROOM_STEP * (mean[3] + FAINT * N_BINS * usual))
        learning = ROOM_LEARNING * stillness
        mean[3] += learning * removed - max(learning, ROOM_FORGETTING) * mean[3] + 1e-30
        background = OF_USUAL * N_BINS * usual + OF_NOISE * share * steady + OF_REST * mean[1] + OF_ROOM * mean[3]
        loud = mean[0] / (background + 1e-20) - 0.5
        gain = min(mean[2] / mean[0], 0.9)
        steps[half] = min(max((least * min(max(loud, 0), 1) - gain) / (1 - gain), 0), 1)
    for f in range(n_bins):
        step = max(steps[0] * REACH[0, f], steps[1] * REACH[1, f])
        out[f] += step * (spectra[TALKER, f] + kept_share * spectra[REMAINDER, f] - out[f])


class LeastGain:
    def __init__(self) -> None:
        self._means = np.zeros((2, 4), np.float32)

    def __call__(self, spectra: Complex64, context: Context, usual: float, noise: Float32, out: Complex64) -> None:
        """Change the network's `out` in place, given the microphone's usual power in a bin and its noise in each."""
        # Squared, so that lips that are nearly still hold nothing up.
        shown = context.lips_shown * context.speech**2
        # Behind a mask the sound decides. That lags at each first word, which a voice in doubt need not wait for.
        covered = ((context.face_seen - context.lips_shown) * max(context.keep_now, context.keep_remainder)) ** 2
        least = LEAST_GAIN * context.keep_voice * (shown + covered)
        youth = min(1.5 - context.worth_s / YOUNG_S, 1.0) * (1 - context.far_end_active)
        n_bins = N_CANCELLED_BINS if context.may_hold_echo else N_BINS
        share = float(max(context.keep_remainder, youth))
        stillness = context.lips_shown * max(1 - 2 * context.speech, 0.0)
        raise_gain(spectra, n_bins, share, least, stillness, usual, noise, self._means, out)
