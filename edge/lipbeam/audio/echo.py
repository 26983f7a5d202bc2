"""Remove the far end's echo from each microphone, with partitioned frequency-domain Kalman filters.

Each microphone has two. The steady one trusts that the room stays as it is, and so stays exact while
people talk. The nimble one expects change. The output mixes them by how well each does, and
whichever falls well behind takes the other's filter. Both read the far end on the loudspeaker's clock.
"""

import numpy as np

from lipbeam.audio.buffers import energy
from lipbeam.audio.convolver import BlockSpectra
from lipbeam.audio.echo_clock import EchoClock
from lipbeam.audio.echo_delay import MAX_DELAY, DelayFinder
from lipbeam.audio.echo_filters import (
    LEAD_PARTITIONS,
    N_CUT,
    N_PARTITIONS,
    N_TURNS,
    correct,
    doubt_anew,
    find_errors,
    mix,
    predict,
)
from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam.audio.transform import to_frames, to_spectra
from lipbeam.kernel import Float32

LEAD = LEAD_PARTITIONS * BLOCK + BLOCK // 2
# The share of each coefficient's power that is expected to change in a block: steady, then nimble.
DRIFT = np.array([1e-5, 1e-2], np.float32)
SCORE_MEMORY = 0.95  # of the filters' errors: about 200 ms
LEVEL_MEMORY = 0.98
TAKEOVER_RATIO = 0.6  # of error powers: higher follows a change sooner, and is fooled by double talk
# When the nimble filter wins, the device has moved. Its gain over the steady one, as a share of the microphone's
# power, brings back so many times that share of a new filter's doubts: more learns sooner, and costs in double talk.
MOVED_DOUBTS = 15.0
LOST_RATIO = 3.0  # both errors this far above the microphone's power: start again
# After a slip or a move the old estimate adds to the echo, which doubles its power. Double talk does not do that.
UPSET_RATIO, UPSET_MEMORY, UPSET_BLOCKS = 1.4, 0.7, 150
UPSET_SHARE = 0.025  # of the microphones' score, or half a usual block: chance gives less
N_CONFIRMATIONS = 2  # of a delay: two unrelated voices now and then show one by chance


class EchoCanceller:
    def __init__(self, n_mics: int = 2) -> None:
        self.has_found_echo = False
        self._far = BlockSpectra(1, N_PARTITIONS)
        self._delay_finder, self._clock = DelayFinder(), EchoClock(MAX_DELAY, N_PARTITIONS + 1)
        self._lead: int | None = None  # samples from the filters' start to the strongest arrival
        n_filters = 2 * n_mics  # the steady ones, then the nimble
        self._filters = np.zeros((n_filters, N_PARTITIONS, N_BINS), np.complex64)
        self._doubts = np.zeros(self._filters.shape, np.float32)
        self._noises, self._drift = np.zeros((n_filters, N_BINS), np.float32), DRIFT.repeat(n_mics)
        self._predicted, self._errors = np.zeros((2, n_filters * (1 + N_CUT), N_BINS), np.complex64)
        self._frames = np.zeros((len(self._errors), 2 * BLOCK), np.float32)
        self._echoes, self._echo = np.zeros((n_filters, BLOCK), np.float32), np.zeros((n_mics, BLOCK), np.float32)
        self._steady = self._predicted[:n_mics], self._errors[:n_mics], self._noises[:n_mics]
        self._late = np.zeros((1, BLOCK), np.float32)
        self._scores = [0.0] * 4  # what `find_errors` returns, smoothed
        self._near_level = self._far_level = 0.0
        self._turn = self._n_confirmations = self._n_upset = 0
        self._excess = 0.0  # of the steady filters' error over UPSET_RATIO times the microphones' power

    @property
    def is_upset(self) -> bool:
        """The echo has just changed, and is being learnt again."""
        return self._n_upset > 0

    @property
    def aligned_far_end(self) -> Float32:
        """The block of the far end whose echo is about to arrive."""
        return self._clock.block_at(round(self._clock.lag) + max((self._lead or 0) - BLOCK, 0))

    def __call__(self, microphones: Float32, far_end: Float32) -> Float32:
        """(n_mics, BLOCK) and (BLOCK,) -> the echo in each microphone, which is good until the next call."""
        first, far = microphones[0], self._far
        self._clock.hear(far_end)
        self._near_level = LEVEL_MEMORY * self._near_level + energy(first)
        self._far_level = LEVEL_MEMORY * self._far_level + energy(far_end)
        if (delay := self._delay_finder(first, far_end)) is not None:
            self._align(delay)
        if self._lead is None:
            return self._echo
        far.push(self._clock.late(self._late))
        self._turn = (self._turn + 1) % N_TURNS
        predict(far.ring, far.newest, self._filters, self._turn, self._predicted)
        to_frames(self._predicted, self._frames)
        scores = find_errors(microphones, self._frames, self._echoes)
        to_spectra(self._frames, self._errors)
        correct(far.ring, far.newest, self._errors, self._turn, self._drift, self._filters, self._doubts, self._noises)
        self._clock.follow(*self._steady)
        self._scores = [SCORE_MEMORY * old + new for old, new in zip(self._scores, scores, strict=True)]
        self._excess = max(UPSET_MEMORY * self._excess + scores[1] - UPSET_RATIO * scores[0], 0.0)
        self._n_upset = UPSET_BLOCKS if self._excess > UPSET_SHARE * self._scores[0] else max(self._n_upset - 1, 0)
        self._arbitrate()
        return self._echo

    def _arbitrate(self) -> None:
        """Choose the mix of the two estimates that has lately left least behind."""
        heard, steady, shared, nimble = self._scores
        if min(steady, nimble) > LOST_RATIO * heard:
            self._restart()
            self._echo[:] = 0
            return
        if min(steady, nimble) < TAKEOVER_RATIO * max(steady, nimble):
            filters, better = self._filters.reshape(2, -1, N_PARTITIONS, N_BINS), int(nimble < steady)
            if better:
                moved = min(MOVED_DOUBTS * (steady - nimble) / (heard + 1e-20), 1.0)
                doubt_anew(self._filters, moved * self._loudest_echo(), self._doubts)
                self._clock.upset()
            filters[1 - better] = filters[better]
            self._scores[1:] = [min(steady, nimble)] * 3
        mix(self._echoes, min(max((steady - shared) / (steady + nimble - 2 * shared + 1e-20), 0.0), 1.0), self._echo)

    def _align(self, delay: int) -> None:
        """Move the filters if the strongest arrival is no longer near their start."""
        if self._lead is None or not self._lead / 4 <= delay - self._clock.lag <= 2 * LEAD:
            # Half of a short delay is left to the clock, which may yet shorten it.
            self._lead, self._n_confirmations = min(LEAD, delay // 2), 0
            self._clock.start_at(delay - self._lead)
            past = self._clock.late(np.empty((1, (N_PARTITIONS + 1) * BLOCK), np.float32))
            for block in past.reshape(-1, 1, BLOCK)[:-1]:
                self._far.push(block)
            self._restart()
        else:
            self._n_confirmations += 1
            self.has_found_echo |= self._n_confirmations >= N_CONFIRMATIONS

    def _loudest_echo(self) -> float:
        return min(self._near_level / (self._far_level + 1e-12), 1e6)

    def _restart(self) -> None:
        self._filters[:] = self._doubts[:] = 0
        doubt_anew(self._filters, self._loudest_echo(), self._doubts)
        self._scores = [self._scores[0]] * 4


def without_echo(microphones: Float32, far_end: Float32) -> Float32:
    """A whole (n_mics, n_samples) recording, less the linear echo of (n_samples,)."""
    if not far_end.any():
        return microphones
    canceller, out = EchoCanceller(len(microphones)), microphones.copy()
    for start in range(0, len(far_end) - BLOCK + 1, BLOCK):
        span = slice(start, start + BLOCK)
        out[:, span] -= canceller(microphones[:, span].copy(), far_end[span])
    return out
