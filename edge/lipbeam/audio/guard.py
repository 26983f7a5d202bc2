"""Keep the post-filter from cutting words: while the lips speak, it may not remove nearly all of a frame.

The network is free to choose among bins. The guard acts only when what it keeps of a whole half of the spectrum
falls below a floor, and so costs nothing where the network has found the talker.
"""

import numpy as np

from lipbeam.audio.finisher import REMAINDER, TALKER, Context
from lipbeam.audio.postfilter_inputs import power
from lipbeam.audio.stft import N_BINS
from lipbeam.kernel import Complex64, Float32, kernel
from lipbeam.messages import either_fits

EDGES = (0, N_BINS // 2, N_BINS)  # an "s" has the upper half to itself
FLOOR = 0.45  # of a loud sound in the beam: higher loses fewer words, and lets more of the room through with them
YOUNG_FLOOR = 0.4  # of the microphone, while the beam is too young to be trusted
YOUNG_S = 4.0  # of sound behind the beam, at which that floor is half gone
CONFIRMED = 3.0  # the lips' evidence from which a young beam begins to be trusted; at twice that, it is
LOUD = 0.05  # of the talker's usual power
LEAK = 0.3  # of the power outside the beam: a sound in it that is weaker may have leaked from there
SMOOTHING = 0.3  # per frame
LEVEL_FRAMES = 3000  # of speech
USUAL_FRAMES = 1000
ONSET = 4.0  # times the quieter output's usual power: lower keeps more first words, and opens to more of the room's
ONSET_SPEECH = 0.25
ONSET_FRAMES = 100  # for so long an onset counts in full, and it fades over as many


@kernel
def raise_to_floor(
    spectra: Complex64, share: float, floor: float, young_floor: float, level: float, means: Float32, out: Complex64
) -> float:
    """Move `out` toward the talker's output plus `share` of the remainder. Returns its power before that.

    means: (2, 3), carried between calls: each half's power inside the beam, outside it, and shared with `out`
    """
    total, inside_share = np.float32(0), np.float32(share)
    for half in range(2):
        inside = outside = shared = np.float32(0)
        for f in range(EDGES[half], EDGES[half + 1]):
            beam = spectra[TALKER, f] + inside_share * spectra[REMAINDER, f]
            inside += power(beam)
            outside += power(spectra[REMAINDER, f])
            shared += out[f].real * beam.real + out[f].imag * beam.imag
            total += power(out[f])
        mean = means[half]
        for k, now in enumerate((inside, outside * np.float32(1 - share) ** 2, shared)):
            mean[k] += SMOOTHING * (now - mean[k])
        loud = min(max(mean[0] / (LOUD * level + LEAK * mean[1] + 1e-20) - 0.5, 0), 1)
        kept = min(mean[2] / (mean[0] + 1e-20), 0.9)
        step = np.float32(min(max((max(floor * loud, young_floor) - kept) / (1 - kept), 0), 1))
        for f in range(EDGES[half], EDGES[half + 1]):
            out[f] += step * (spectra[TALKER, f] + inside_share * spectra[REMAINDER, f] - out[f])
    return float(total)


class FirstWords:
    """Hears a listener begin to speak. The beam has yet to learn their place, and its evidence is against them.

    One output rejects whatever has been sounding, so a new voice stands out in the quieter of the two.
    """

    def __init__(self) -> None:
        self._now = self._usual = self._onset = 0.0
        self._n_frames = 0

    def __call__(self, spectra: Complex64, speech: float, by_lips: float) -> float:
        """From 0 to 1."""
        talker, remainder = spectra[TALKER], spectra[REMAINDER]
        quieter = float(min(np.vdot(talker, talker).real, np.vdot(remainder, remainder).real))
        self._n_frames = min(self._n_frames + 1, USUAL_FRAMES)
        self._now += SMOOTHING * (quieter - self._now)
        self._usual += (self._now - self._usual) / self._n_frames
        rise = self._now / (ONSET * self._usual + 1e-20) - 1 if speech > ONSET_SPEECH and by_lips < 0 else 0.0
        self._onset = max(self._onset - 1 / ONSET_FRAMES, 2 * min(rise, 1.0), 0.0)
        return min(self._onset, 1.0)


class WordGuard:
    def __init__(self) -> None:
        self._means = np.zeros((2, 3), np.float32)
        self._level = 0.0
        self._n_frames = 1.0
        self._first_words = FirstWords()

    def __call__(self, spectra: Complex64, context: Context, out: Complex64) -> None:
        """(N_SIGNALS, N_BINS), and the network's (N_BINS,) output, which is changed in place."""
        speech = context.face_seen * context.speech**2  # squared, so that lips that are nearly still leave no floor
        fits = either_fits(
            context.talker_by_lips + context.talker_by_place, context.remainder_by_lips + context.remainder_by_place
        )
        # A young echo canceller is no more to be trusted than a young beam.
        young = min(max(1.5 - context.worth_s / YOUNG_S, 0.0), 1.0) * (1 - context.far_end_active)
        young *= min(max(2 - context.talker_by_lips / CONFIRMED, 0.0), 1.0)
        young = max(young, self._first_words(spectra, speech, context.talker_by_lips))
        share, floors = max(context.remainder_share, young), (FLOOR * speech * fits, YOUNG_FLOOR * speech * young)
        now = raise_to_floor(spectra, share, *floors, self._level, self._means, out)
        self._n_frames = min(self._n_frames + speech, LEVEL_FRAMES)
        self._level += speech * (now - self._level) / self._n_frames
