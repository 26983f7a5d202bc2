"""Ten milliseconds in, ten milliseconds out. This is the part that must never be late."""

import math

import numpy as np

from lipbeam.audio.convolver import Convolver, Delay
from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, SECOND_MIC, TALKER, Context, Finisher
from lipbeam.audio.intake import Intake
from lipbeam.audio.limiter import Ceiling
from lipbeam.audio.stft import BLOCK
from lipbeam.engine.gate import WHOLE_ROOM, Gate
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32
from lipbeam.messages import Beam, Cues, FaceCue, Fault
from lipbeam.separation.causal_fit import LOOK_AHEAD, N_TAPS, first_microphone

CUE_LIFE_BLOCKS = 30  # cues older than this mean that the camera has failed
NEWS_BLOCKS = 1000  # for so long a stage that has started anew is reported
GROWN_S = 4.0  # an estimator that has started anew lets the room through until it is so old
# With one microphone the post-filter is told that the sound is surely the talker's: in doubt it would cut them.
ONE_MICROPHONE = Beam(first_microphone(), seat=0, by_lips=(8, 0), worth_s=20)
OPENING_MEMORY_S, SPREAD_MEMORY_S = 0.4, 5.0
MIN_OPENING_SPREAD = 0.012  # about half of what speech gives, so that still lips are not magnified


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
        gate: Gate | None = None,
        look_ahead: int = LOOK_AHEAD,
        n_taps: int = N_TAPS,
    ) -> None:
        """With no `gate` it has one of its own, which starts open."""
        self.delay = look_ahead + finisher.delay  # samples
        self.gate = gate or Gate(starts_open=True)
        self.gate.restart()
        self.room_power = 0.0  # of the newest block, with no echo
        self._geometry, self._finisher = geometry, finisher
        self._beam, self._is_steered = Beam(first_microphone(look_ahead, n_taps), seat=0), False
        self._intake, self._convolver = Intake(), Convolver(self._beam.taps)
        self._delay, self._ceiling = Delay(N_SIGNALS - 1, look_ahead), Ceiling(self.delay)
        self._faces: tuple[FaceCue, ...] = ()
        self._opening = Opening()
        self._lead_s: float | None = None
        self._n_blocks = self._seen_at = 0
        self._diverged_at: dict[Fault, int] = {}

    @property
    def speech(self) -> float:
        """The probability that any face in view is speaking."""
        return max((face.speech for face in self._faces), default=0.0)

    @property
    def faults(self) -> list[Fault]:
        recent = [fault for fault, block in self._diverged_at.items() if self._n_blocks - block < NEWS_BLOCKS]
        return [fault, *recent] if (fault := self._intake.pair.fault) else recent

    def see(self, cues: Cues) -> Cues:
        """Returns the cues that are fit to use."""
        self._faces, self._seen_at = tuple(face for face in cues.faces if face.is_sound), self._n_blocks
        if len(self._faces) < len(cues.faces):
            self._diverged_at[Fault.DETECTOR_DIVERGED] = self._n_blocks
        self.gate.look(self._faces)
        if talker := self._talker():
            self._opening.see(talker.opening, cues.time_s)
            if self._geometry and talker.bearing_deg is not None:
                self._lead_s = self._geometry.lead_s(talker.bearing_deg)
        return Cues(cues.time_s, self._faces)

    def steer(self, beam: Beam) -> None:
        if not beam.is_sound:
            self._diverged_at[Fault.ESTIMATOR_DIVERGED] = self._n_blocks
        elif beam.age_s >= min(self._beam.age_s, GROWN_S):
            self._beam, self._is_steered = beam, True
            self._convolver.change_to(beam.taps)

    def __call__(self, microphones: Float32, far_end: Float32) -> tuple[Float32, Float32]:
        """(2, BLOCK) and (BLOCK,) -> the block for the call, `delay` late, and the sound for the estimator."""
        self._n_blocks += 1
        if self._n_blocks - self._seen_at > CUE_LIFE_BLOCKS:
            self._faces = ()
        heard = self._intake(microphones, far_end)
        if not math.isfinite(heard.sum()):
            self._intake, heard[:] = Intake(), 0
            self._diverged_at[Fault.INTAKE_DIVERGED] = self._n_blocks
        self.room_power = float(heard[0] @ heard[0]) / BLOCK
        is_single = self._intake.pair.is_single
        self.gate.decide(self._faces, self._beam.seat if self._is_steered else None, is_single)

        signals = np.empty((N_SIGNALS, BLOCK), np.float32)
        late, beamed = self._delay(heard), self._convolver(heard[:2])
        signals[TALKER] = late[0] if is_single else beamed
        signals[REMAINDER], signals[SECOND_MIC:] = late[0] - signals[TALKER], late[1:]
        out = self._finisher(signals, self._context(ONE_MICROPHONE if is_single else self._beam))
        if not math.isfinite(out.sum()):
            self._finisher.reset()
            self._diverged_at[Fault.FINISHER_DIVERGED], out[:] = self._n_blocks, 0
        self._ceiling(np.ascontiguousarray(microphones), heard[:2], out)
        if not self.gate.is_open:
            out[:] = 0
        self.gate.witness(float(out @ out), float(late[0] @ late[0]), self._beam.age_s)
        # The estimator passes over silence, so its beam is still good when the second microphone comes back.
        return out, heard[:2] if self._intake.pair.is_trusted else 0 * heard[:2]

    def _talker(self) -> FaceCue | None:
        """The face that the beam is for or, if that has gone, the nearest."""
        return min(self._faces, key=lambda face: face.seat != self._beam.seat, default=None)

    def _context(self, beam: Beam) -> Context:
        talker = self._talker()
        return Context(
            hear_all=self.gate.state in WHOLE_ROOM,
            room_share=self.gate.room_share,
            far_end_active=self._intake.has_far_end,
            may_hold_echo=self._intake.may_hold_echo,
            face_seen=talker is not None,
            speech=talker.speech if talker else 0.5,
            opening=self._opening.value if talker else 0,
            opening_change=self._opening.change if talker else 0,
            bearing_known=self._lead_s is not None,
            lead_s=self._lead_s or 0.0,
            talker_by_lips=beam.by_lips[0],
            remainder_by_lips=beam.by_lips[1],
            talker_by_place=beam.by_place[0],
            remainder_by_place=beam.by_place[1],
            lone=beam.lone,
            worth_s=beam.worth_s,
            misfit=beam.misfit,
            remainder_share=beam.remainder_share,
        )
