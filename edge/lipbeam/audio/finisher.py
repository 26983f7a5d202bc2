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
    is_recording: float = 0.0  # 1 where the network has heard all that the beam has, since nothing restarts
    far_end_active: float = 0.0  # 1 while there is a far end with a loudspeaker
    may_hold_echo: float = 0.0  # and while that has just sounded
    is_echo_loose: float = 0.0  # and while the canceller has lost hold of it
    one_microphone: float = 0.0
    # The face that has the floor.
    face_seen: float = 0.0
    lips_shown: float = 0.0
    speech: float = 0.5  # and a half where the lips do not show
    opening: float = 0.0  # in standard deviations from its recent mean
    opening_change: float = 0.0
    bearing_known: float = 0.0
    lead_s: float = 0.0  # of its sound at the second microphone
    other_speech: float = 0.0  # of any other face
    # What has been decided: each is 1 for "keep", and stays so in doubt.
    keep_voice: float = 1.0  # the face has spoken lately
    keep_now: float = 1.0  # and it spoke a moment ago
    keep_remainder: float = 1.0  # its voice is not all in the beam
    # The beam's account of itself.
    lone: float = 1.0  # the probability that both outputs are one voice
    in_remainder: float = 0.0  # and that the outputs are the wrong way round
    has_place: float = 0.0
    worth_s: float = 0.0
    speaks: float = 0.0  # the probability behind `keep_now`


class Finisher(Protocol):
    delay: int  # samples

    def __call__(self, signals: Float32, context: Context) -> Float32:
        """(N_SIGNALS, BLOCK) -> (BLOCK,). Each array is good only until the next call."""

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
            approach(self._share, max(context.hear_all, context.keep_voice * context.keep_remainder)),
        )
        return signals[TALKER] + (before + np.float32(self._share - before) * FADE_IN) * signals[REMAINDER]
