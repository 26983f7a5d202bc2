"""Ten milliseconds in, ten milliseconds out. This is the part that must never be late."""

import enum
import math

import numpy as np

from lipbeam.audio.convolver import Convolver, Delay
from lipbeam.audio.echo import EchoCanceller
from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, SECOND_MIC, TALKER, Context, Finisher
from lipbeam.audio.stft import BLOCK
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32
from lipbeam.messages import Beam, Cues, FaceCue
from lipbeam.separation.causal_fit import LOOK_AHEAD, N_TAPS, first_microphone

CUE_LIFE_BLOCKS = 30  # cues older than this mean that the camera has failed
ECHO_LIFE_BLOCKS = 150  # after so long a silence at the far end, no echo is left to cancel
GUEST_SPEAKS = 0.5
OPENING_MEMORY_S, SPREAD_MEMORY_S = 0.4, 5.0
MIN_OPENING_SPREAD = 0.012  # about half of what speech gives, so that still lips are not magnified


class State(enum.Enum):
    PASSING_ROOM = "no face seen yet: passing the whole room"
    FOLLOWING = "following a face"
    HOLDING = "no face in view: holding the beam"


class Opening:
    """The talker's lip opening against its own recent mean and spread, which differ from face to face."""

    def __init__(self) -> None:
        self.value = self.change = 0.0
        self._mean = self._variance = 0.0
        self._time_s = -math.inf

    def see(self, opening: float, time_s: float) -> None:
        period_s, self._time_s = max(time_s - self._time_s, 1e-3), time_s
        self._mean += (opening - self._mean) * min(period_s / OPENING_MEMORY_S, 1)
        self._variance += ((opening - self._mean) ** 2 - self._variance) * min(period_s / SPREAD_MEMORY_S, 1)
        value = (opening - self._mean) / math.sqrt(self._variance + MIN_OPENING_SPREAD**2)
        self.value, self.change = value, (value - self.value) * 0.04 / period_s


class AudioPath:
    def __init__(
        self,
        geometry: Geometry | None,
        finisher: Finisher,
        look_ahead: int = LOOK_AHEAD,
        n_taps: int = N_TAPS,
    ) -> None:
        self.delay = look_ahead + finisher.delay  # samples
        self.state = State.PASSING_ROOM
        self._geometry, self._finisher = geometry, finisher
        self._beam = Beam(first_microphone(look_ahead, n_taps), seat=0)
        self._canceller, self._convolver = EchoCanceller(), Convolver(self._beam.taps)
        self._delay = Delay(N_SIGNALS - 1, look_ahead)
        self._faces: tuple[FaceCue, ...] = ()
        self._opening = Opening()
        self._lead_s: float | None = None
        self._cue_age, self._far_end_age = 0, ECHO_LIFE_BLOCKS

    @property
    def speech(self) -> float:
        """The probability that any face in view is speaking."""
        return max((face.speech for face in self._faces), default=0.0)

    def see(self, cues: Cues) -> None:
        self._faces, self._cue_age = cues.faces, 0
        if talker := self._talker():
            self.state = State.FOLLOWING
            self._opening.see(talker.opening, cues.time_s)
            if self._geometry and talker.bearing_deg is not None:
                self._lead_s = self._geometry.lead_s(talker.bearing_deg)

    def steer(self, beam: Beam) -> None:
        self._beam = beam
        self._convolver.change_to(beam.taps)

    def __call__(self, microphones: Float32, far_end: Float32) -> tuple[Float32, Float32]:
        """(2, BLOCK) and (BLOCK,) -> the block for the call, `delay` late, and the echo-free microphones."""
        self._cue_age += 1
        if self._cue_age > CUE_LIFE_BLOCKS:
            self._faces = ()
        if not self._faces and self.state is State.FOLLOWING:
            self.state = State.HOLDING
        self._far_end_age = 0 if far_end.any() else self._far_end_age + 1

        heard = np.zeros((N_SIGNALS - 1, BLOCK), np.float32)  # both microphones, the echo and the far end
        heard[:2] = microphones
        if self._far_end_age < ECHO_LIFE_BLOCKS:
            echo = self._canceller(microphones, far_end)
            heard[:2] -= echo
            heard[2], heard[3] = echo[0], self._canceller.aligned_far_end
        signals = np.empty((N_SIGNALS, BLOCK), np.float32)
        late = self._delay(heard)
        signals[TALKER] = self._convolver(heard[:2])
        signals[REMAINDER], signals[SECOND_MIC:] = late[0] - signals[TALKER], late[1:]
        return self._finisher(signals, self._context()), heard[:2]

    def _talker(self) -> FaceCue | None:
        """The face that the beam is for or, if that has gone, the nearest."""
        return min(self._faces, key=lambda face: face.seat != self._beam.seat, default=None)

    def _context(self) -> Context:
        beam, talker = self._beam, self._talker()
        # The beam would cut a second face's words, so it stands aside until it has turned to them.
        guest_speaks = any(face.seat != beam.seat and face.speech > GUEST_SPEAKS for face in self._faces)
        lips: tuple[float, float, float, float] = (
            (1, talker.speech, self._opening.value, self._opening.change) if talker else (0, 0.5, 0, 0)
        )
        return Context(
            guest_speaks or self.state is State.PASSING_ROOM,
            self._far_end_age < ECHO_LIFE_BLOCKS,
            *lips,
            self._lead_s is not None,
            self._lead_s or 0.0,
            *beam.by_lips,
            *beam.by_place,
            beam.lone,
            beam.worth_s,
            beam.misfit,
            beam.remainder_share,
        )
