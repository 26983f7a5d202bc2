"""The first stage: from what the devices give, to two sound microphones with no offset and no echo."""

import numpy as np

from lipbeam.audio.dc import DcBlocker
from lipbeam.audio.echo import EchoCanceller
from lipbeam.audio.far_end import FarEndActivity
from lipbeam.audio.pair import Pair
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.kernel import Bool, Float32
from lipbeam.messages import Faults

ECHO_SEARCH_BLOCKS = 300  # of a sounding far end. A real loudspeaker is found in half that; headphones never are.


class Intake:
    def __init__(self) -> None:
        self.pair, self._far_end = Pair(), FarEndActivity()
        self._dc, self._canceller = DcBlocker(3), EchoCanceller()
        self._heard, self._inputs = np.zeros((4, BLOCK), np.float32), np.zeros((3, BLOCK), np.float32)
        self._microphones, self._played = self._inputs[:2], self._inputs[2]

    @property
    def may_hold_echo(self) -> bool:
        return self._far_end.is_active and self._has_loudspeaker

    @property
    def is_echo_loose(self) -> bool:
        return self._canceller.is_upset and self._canceller.has_found_echo and self._far_end.is_active

    @property
    def has_far_end(self) -> bool:
        """Also between its turns, as in training: the post-filter cuts more words if told that the far end left."""
        return self.may_hold_echo or (self._far_end.is_connected and self._canceller.has_found_echo)

    @property
    def _has_loudspeaker(self) -> bool:
        return self._canceller.has_found_echo or self._far_end.n_sounding < ECHO_SEARCH_BLOCKS

    def __call__(self, microphones: Float32, far_end: Float32) -> Float32:
        """(2, BLOCK) and (BLOCK,) -> (4, BLOCK): both microphones, the first one's echo, and the far end behind it.

        The last two are zeros while there can be no echo, since the post-filter would take any far end for one.
        The answer is good until the next call.
        """
        heard, pair, played = self._heard, self._microphones, self._played
        pair[:], played[:] = microphones, far_end
        self._dc(self._inputs)
        self.pair(pair)
        self._far_end.hear(played)
        heard[:2], heard[2:] = pair, 0
        if self._far_end.is_connected:
            echo = self._canceller(pair, played)
            if self._has_loudspeaker:
                np.subtract(pair, echo, out=heard[:2])
            if self.may_hold_echo:
                heard[2], heard[3] = echo[0], self._canceller.aligned_far_end
        return heard


def take_in(microphones: Float32, far_end: Float32, faults: Faults) -> tuple[Float32, Bool]:
    """A whole (2, n_samples) recording through the intake, and for each sample whether the pair was to be trusted.

    What is wrong with the microphones is added to `faults`.
    """
    intake, n_samples = Intake(), len(far_end)
    padded = np.pad(np.vstack([microphones, far_end]), ((0, 0), (0, -n_samples % BLOCK)))
    is_trusted = np.zeros(padded.shape[1], bool)
    for start in range(0, n_samples, BLOCK):
        span = slice(start, start + BLOCK)
        padded[:2, span], is_trusted[span] = intake(padded[:2, span], padded[2, span])[:2], intake.pair.is_trusted
        if intake.pair.fault:
            faults.setdefault(intake.pair.fault, start / RATE)
    return padded[:2, :n_samples], is_trusted[:n_samples]
