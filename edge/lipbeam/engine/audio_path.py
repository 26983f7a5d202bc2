"""Ten milliseconds in, ten milliseconds out. This is the part that must never be late."""

import enum

import numpy as np
from scipy.special import expit

from lipbeam.audio.convolver import FADE_IN, Convolver, Delay
from lipbeam.engine.messages import Beam, Cues
from lipbeam.kernel import Float32
from lipbeam.separation.causal_fit import LOOK_AHEAD, first_microphone

CUE_LIFE_BLOCKS = 30  # cues older than this mean that the camera has failed
OPENING_STEP, CLOSING_STEP = 0.25, 0.03  # per block: words must not be clipped, and the room may fade
GUEST_SPEAKS = 0.5


class State(enum.Enum):
    PASSING_ROOM = "no face seen yet: passing the whole room"
    FOLLOWING = "following a face"
    HOLDING = "no face in view: holding the beam"


def remainder_share(beam: Beam) -> float:
    """How much of the remainder to add back: all while it may be the talker's, none once it cannot be."""
    first, second = np.add(beam.by_lips, beam.by_place)
    lone_talker = expit(2 * max(first, second) + 3)
    return float(beam.lone * lone_talker + (1 - beam.lone) * min(2 * expit(second - first), 1))


class AudioPath:
    delay = LOOK_AHEAD  # samples

    def __init__(self) -> None:
        self.state = State.PASSING_ROOM
        self._beam = Beam(first_microphone(), seat=0)
        self._convolver = Convolver(self._beam.taps)
        self._delay = Delay(1, LOOK_AHEAD)
        self._cues, self._cue_age = Cues(0, ()), 0
        self._share = self._beam_share = 1.0

    def see(self, cues: Cues) -> None:
        self._cues, self._cue_age = cues, 0

    def steer(self, beam: Beam) -> None:
        self._beam, self._beam_share = beam, remainder_share(beam)
        self._convolver.change_to(beam.taps)

    def __call__(self, block: Float32) -> Float32:
        """(2, BLOCK) -> (BLOCK,), `delay` samples late"""
        self._cue_age += 1
        faces = self._cues.faces if self._cue_age <= CUE_LIFE_BLOCKS else ()
        if faces or self.state is not State.PASSING_ROOM:
            self.state = State.FOLLOWING if faces else State.HOLDING
        # The beam would cut a second face's words, so it stands aside until it has turned to them.
        guest_speaks = any(face.seat != self._beam.seat and face.speech > GUEST_SPEAKS for face in faces)
        wanted = 1.0 if guest_speaks or self.state is State.PASSING_ROOM else self._beam_share
        step = min(max(wanted - self._share, -CLOSING_STEP), OPENING_STEP)
        shares = self._share + step * FADE_IN
        self._share += step
        talker = self._convolver(block)
        return talker + shares * (self._delay(block[:1])[0] - talker)
