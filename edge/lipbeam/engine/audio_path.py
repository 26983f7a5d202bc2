"""Ten milliseconds in, ten milliseconds out. This is the part that must never be late."""

import math
from typing import NamedTuple

import numpy as np

from lipbeam.audio.buffers import Delay, energy
from lipbeam.audio.convolver import Convolver
from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER, Finisher
from lipbeam.audio.intake import Intake
from lipbeam.audio.limiter import Ceiling
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.gate import WHOLE_ROOM, Gate
from lipbeam.engine.talkers import Talkers
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32, kernel
from lipbeam.messages import Beam, Cues, Fault
from lipbeam.separation.causal_fit import LOOK_AHEAD, N_TAPS, first_microphone

NEWS_BLOCKS = 1000  # for so long a stage that has started anew is reported
SILENCE = np.zeros((2, BLOCK), np.float32)


@kernel
def part_with(talker: Float32, signals: Float32) -> float:
    """The remainder's row comes holding the whole microphone. Returns that one's energy."""
    heard = energy(signals[REMAINDER])
    for n in range(BLOCK):
        signals[TALKER, n] = talker[n]
        signals[REMAINDER, n] -= talker[n]
    return heard


class Heard(NamedTuple):
    """One block after the intake, and what the intake knew then. Its arrays are good until the next block."""

    raw: Float32  # (2, BLOCK), the microphones as they came
    sound: Float32  # (4, BLOCK), from the intake
    is_single: bool
    has_far_end: bool
    may_hold_echo: bool
    is_echo_loose: bool
    is_trusted: bool

    @property
    def for_estimator(self) -> Float32:
        """It passes over silence, so its beam is still good when the second microphone comes back."""
        return self.sound[:2] if self.is_trusted else SILENCE

    def copy(self) -> "Heard":
        return self._replace(raw=self.raw.copy(), sound=self.sound.copy())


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
        self._finisher, self._intake, self._talkers = finisher, Intake(), Talkers(geometry)
        self._taps = first_microphone(look_ahead, n_taps)
        self._convolver = Convolver(self._taps)
        self._signals, self._raw = np.zeros((N_SIGNALS, BLOCK), np.float32), np.zeros((2, BLOCK), np.float32)
        self._delay, self._ceiling = Delay(look_ahead, self._signals[REMAINDER:]), Ceiling(self.delay)
        self._n_blocks = 0
        self._diverged_at: dict[Fault, int] = {}

    @property
    def speech(self) -> float:
        """The probability that someone in view is speaking."""
        return self._talkers.speech

    @property
    def faults(self) -> list[Fault]:
        recent = [fault for fault, block in self._diverged_at.items() if self._n_blocks - block < NEWS_BLOCKS]
        return [fault, *recent] if (fault := self._intake.pair.fault) else recent

    def see(self, cues: Cues) -> Cues:
        """Returns the cues that are fit to use."""
        sound = cues.sound_only()
        if len(sound.faces) < len(cues.faces):
            self._diverged_at[Fault.DETECTOR_DIVERGED] = self._n_blocks
        self.gate.look(sound.faces)
        self._talkers.see(sound)
        return sound

    def steer(self, beam: Beam) -> None:
        if beam.is_sound:
            self._talkers.steer(beam)
        else:
            self._diverged_at[Fault.ESTIMATOR_DIVERGED] = self._n_blocks

    def __call__(self, microphones: Float32, far_end: Float32) -> tuple[Float32, Float32]:
        """(2, BLOCK) and (BLOCK,) -> the block for the call, `delay` late, and the sound for the estimator."""
        heard = self.take_in(microphones, far_end)
        return self.give_out(heard), heard.for_estimator

    def take_in(self, microphones: Float32, far_end: Float32) -> Heard:
        self._n_blocks += 1
        sound = self._intake(microphones, far_end)
        if not math.isfinite(energy(sound.ravel())):
            self._intake, sound[:] = Intake(), 0
            self._diverged_at[Fault.INTAKE_DIVERGED] = self._n_blocks
        intake, pair, self._raw[:] = self._intake, self._intake.pair, microphones
        of_echo = intake.has_far_end, intake.may_hold_echo, intake.is_echo_loose
        return Heard(self._raw, sound, pair.is_single, *of_echo, pair.is_trusted)

    def give_out(self, heard: Heard) -> Float32:
        pair, signals, talkers = heard.sound[:2], self._signals, self._talkers
        self.room_power = energy(pair[0]) / BLOCK
        beam = talkers.step(heard.is_single)
        self.gate.decide(talkers.faces, beam is not None, heard.is_single)
        if beam and beam.taps is not self._taps:
            self._taps = beam.taps
            self._convolver.change_to(beam.taps)

        self._delay(heard.sound)
        beamed = self._convolver(pair)
        heard_energy = part_with(signals[REMAINDER] if heard.is_single else beamed, signals)
        context = talkers.context(heard.is_single)
        context.hear_all, context.room_share = self.gate.state in WHOLE_ROOM, self.gate.room_share
        context.far_end_active, context.may_hold_echo = heard.has_far_end, heard.may_hold_echo
        context.is_echo_loose, context.is_recording = heard.is_echo_loose, self.gate.starts_open
        out = self._finisher(signals, context)
        if not math.isfinite(energy(out)):
            self._finisher.reset()
            self._diverged_at[Fault.FINISHER_DIVERGED], out[:] = self._n_blocks, 0
        self._ceiling(heard.raw, pair, out)
        if not self.gate.is_open:
            out[:] = 0
        # After a restart the last stage has to learn the room again, however old the beam is.
        age_s = min(beam.seat_age_s, self._n_blocks * BLOCK / RATE) if beam else 0.0
        self.gate.witness(energy(out), heard_energy, age_s, talkers.speaker)
        return out
