"""The last stage of the audio path: what it is given, and its plainest form."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lipbeam.audio.convolver import FADE_IN
from lipbeam.kernel import Float32

# The rows of a block of signals. All are echo-free but the last two, and all are equally late.
TALKER, REMAINDER, SECOND_MIC, ECHO, FAR_END = range(5)
N_SIGNALS = 5
OPENING_STEP, CLOSING_STEP = 0.25, 0.03  # per block: words must not be clipped, and the room may fade


@dataclass(slots=True, kw_only=True)
class Context:
    """What is known about one block, besides its sound."""

    hear_all: float = 0.0  # 1 when every voice in the room is wanted
    room_share: float = 0.0  # how much of the microphone passes untouched
    far_end_active: float = 0.0  # 1 while there is a far end with a loudspeaker
    may_hold_echo: float = 0.0  # and while that has just sounded
    face_seen: float = 0.0  # the talker's
    speech: float = 0.0
    opening: float = 0.0  # in standard deviations from its recent mean
    opening_change: float = 0.0
    bearing_known: float = 0.0
    lead_s: float = 0.0  # of the talker's sound at the second microphone
    # The rest is the beam's account of itself.
    talker_by_lips: float = 0.0
    remainder_by_lips: float = 0.0
    talker_by_place: float = 0.0
    remainder_by_place: float = 0.0
    lone: float = 0.0
    worth_s: float = 0.0
    misfit: float = 0.0
    remainder_share: float = 0.0


class Finisher(Protocol):
    delay: int  # samples

    def __call__(self, signals: Float32, context: Context) -> Float32:
        """(N_SIGNALS, BLOCK) -> (BLOCK,)"""

    def reset(self) -> None:
        """Forget all that has been heard."""


def approach(share: float, wanted: float) -> float:
    """One block's move of a gain that opens fast and closes slowly."""
    return share + min(max(wanted - share, -CLOSING_STEP), OPENING_STEP)


class Blend:
    """Linear filtering alone, with no network."""

    delay = 0

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._share = 1.0

    def __call__(self, signals: Float32, context: Context) -> Float32:
        before, self._share = (
            self._share,
            approach(self._share, max(context.hear_all, context.remainder_share)),
        )
        return signals[TALKER] + (before + np.float32(self._share - before) * FADE_IN) * signals[REMAINDER]
