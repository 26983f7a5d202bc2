"""The last stage of the audio path: what it is given, and its plainest form."""

from typing import NamedTuple, Protocol

import numpy as np

from lipbeam.audio.convolver import FADE_IN
from lipbeam.kernel import Float32

# The rows of a block of signals. All are echo-free but the last two, and all are equally late.
TALKER, REMAINDER, SECOND_MIC, ECHO, FAR_END = range(5)
N_SIGNALS = 5
OPENING_STEP, CLOSING_STEP = 0.25, 0.03  # per block: words must not be clipped, and the room may fade


class Context(NamedTuple):
    """What is known about one block, besides its sound."""

    hear_all: float  # 1 when every voice in the room is wanted
    far_end_active: float
    face_seen: float  # the talker's
    speech: float
    opening: float  # in standard deviations from its recent mean
    opening_change: float
    bearing_known: float
    lead_s: float  # of the talker's sound at the second microphone
    # The rest is the beam's account of itself.
    talker_by_lips: float
    remainder_by_lips: float
    talker_by_place: float
    remainder_by_place: float
    lone: float
    worth_s: float
    misfit: float
    remainder_share: float


class Finisher(Protocol):
    delay: int  # samples

    def __call__(self, signals: Float32, context: Context) -> Float32:
        """(N_SIGNALS, BLOCK) -> (BLOCK,)"""


def approach(share: float, wanted: float) -> float:
    """One block's move of a gain that opens fast and closes slowly."""
    return share + min(max(wanted - share, -CLOSING_STEP), OPENING_STEP)


class Blend:
    """Linear filtering alone, with no network."""

    delay = 0

    def __init__(self) -> None:
        self._share = 1.0

    def __call__(self, signals: Float32, context: Context) -> Float32:
        before, self._share = (
            self._share,
            approach(self._share, max(context.hear_all, context.remainder_share)),
        )
        return signals[TALKER] + (before + np.float32(self._share - before) * FADE_IN) * signals[REMAINDER]
