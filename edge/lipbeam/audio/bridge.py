"""Carry blocks between the microphones' clock and a device with a clock of its own, without ever waiting for it.

Each side is called once for every block of the microphones. It resamples by whatever ratio keeps its buffer level.
"""

import statistics
from typing import Protocol

import numpy as np

from lipbeam.audio.resampler import Resampler
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.kernel import Float32

WINDOW_BLOCKS = 100  # the buffer's level is the median of so many
# A critically damped loop, per window. It follows 200 ppm within 2 ms, and its pitch change cannot be heard.
PROPORTIONAL, INTEGRAL, MAX_DRIFT = 0.1, 0.0025, 1e-3
FIRST_CUSHION_S, CUSHION_STEP_S, MAX_CUSHION_S = 0.006, 0.003, 0.021  # grows each time that the device runs dry
SPARE_S = 0.001  # a server takes whole periods, so any more only adds delay; this much tells late from dry
MAX_BACKLOG_S = 0.025
IDLE_BLOCKS = 20
RECEIVING_CUSHION, MAX_RECEIVED = 4 * BLOCK, 12 * BLOCK


class Output(Protocol):
    rate: int
    capacity: int  # samples
    period_s: float  # the steps in which its level falls, or 0 if it falls smoothly

    def room(self) -> int: ...
    def write(self, samples: Float32) -> None: ...
    def flush(self) -> None: ...


class Input(Protocol):
    rate: int

    def available(self) -> int: ...
    def read(self, n_samples: int) -> Float32: ...


class Drift:
    """The speed that holds a buffer at its first level. It is exactly 1 until the level leaves `tolerance_s`."""

    def __init__(self, tolerance_s: float = 0.0) -> None:
        self.speed = 1.0
        self._levels_s: list[float] = []
        self._wanted_s: float | None = None
        self._tolerance_s, self._steady = tolerance_s, 0.0

    def __call__(self, level_s: float) -> None:
        self._levels_s.append(level_s)
        if len(self._levels_s) < WINDOW_BLOCKS:
            return
        level_s, self._levels_s = statistics.median(self._levels_s), []
        if self._wanted_s is None:
            self._wanted_s = level_s
        error_s = level_s - self._wanted_s
        if abs(error_s) > self._tolerance_s:
            self._tolerance_s = 0.0
            self._steady = min(max(self._steady + INTEGRAL * error_s, -MAX_DRIFT), MAX_DRIFT)
            self.speed = 1 + min(max(self._steady + PROPORTIONAL * error_s, -MAX_DRIFT), MAX_DRIFT)

    def slipped(self) -> None:
        """The buffer ran dry or over, and starts again. The clocks are then taken to differ."""
        if self._wanted_s is not None:
            self._tolerance_s, self._wanted_s = 0.0, None
        self._levels_s = []


class Sender:
    """The device's own buffer takes up the slack, so the bridge adds only its cushion to the delay."""

    def __init__(self, output: Output, same_clock: bool = False, cushion_s: float = FIRST_CUSHION_S) -> None:
        self.drift = Drift(1.5 * output.period_s)
        self.n_slips = 0
        self.level_s = 0.0
        self._output, self._same_clock = output, same_clock
        self._resampler = Resampler(RATE, output.rate, 1)
        self._backlog = np.zeros(0, np.float32)
        self._cushion_s = max(cushion_s, output.period_s + SPARE_S)
        self._n_probed, self._n_untaken, self._n_full = 0, 0, 0

    @property
    def flowing(self) -> bool:
        """The device has taken more silence than it can hold, so someone is listening."""
        return self._n_probed > 4 * self._output.capacity

    def __call__(self, block: Float32, gain: float = 1.0) -> None:
        """A gain of 0 sends exact zeros, and silences what is still waiting."""
        output = self._output
        samples = self._resampler(block[None] * np.float32(gain), 1.0 if self._same_clock else self.drift.speed)[0]
        room = output.room()
        n_held = max(output.capacity - room, 0)
        if not self.flowing:
            self._probe(len(samples), room, n_held)
            return
        self._n_full = 0 if room else self._n_full + 1
        if self._n_full > IDLE_BLOCKS:
            output.flush()
            self._n_probed, self._n_full, self._backlog = 0, 0, self._backlog[:0]
            self.drift.slipped()
            return
        self.level_s = (n_held + len(self._backlog)) / output.rate
        self.drift(self.level_s)
        self._mend_backlog()
        waiting = np.concatenate([self._backlog, samples])
        if not gain:
            waiting[:] = 0
        output.write(waiting[:room])
        self._backlog = waiting[room:]

    def _probe(self, n_samples: int, room: int, n_held: int) -> None:
        """Send only silence, so that no old speech waits for a host that is idle."""
        output = self._output
        n_silent = min(room, max(n_samples + round(self._cushion_s * output.rate) - n_held, 0))
        if output.period_s and self._n_untaken > IDLE_BLOCKS:  # a server with a longer period waits for all of one
            n_silent = room
        else:
            self._n_untaken = 0 if n_silent else self._n_untaken + 1
        output.write(np.zeros(n_silent, np.float32))
        self._n_probed += n_silent

    def _mend_backlog(self) -> None:
        rate = self._output.rate
        if not self.level_s:
            self._cushion_s = min(self._cushion_s + CUSHION_STEP_S, MAX_CUSHION_S)
            self._backlog = np.zeros(round(self._cushion_s * rate), np.float32)
        elif len(self._backlog) > MAX_BACKLOG_S * rate:
            self._backlog = self._backlog[:0]
        else:
            return
        self.n_slips += 1
        self.drift.slipped()


class Receiver:
    def __init__(self, source: Input) -> None:
        self.drift = Drift()
        self.flowing = False
        self._source, self._resampler = source, Resampler(source.rate, RATE, 1)
        self._waiting = np.zeros(0, np.float32)

    def __call__(self) -> Float32:
        """The next block, or silence while nothing comes."""
        if n_samples := self._source.available():
            received = self._resampler(self._source.read(n_samples), self.drift.speed)[0]
            self._waiting = np.concatenate([self._waiting, received])
        if self.flowing and not BLOCK <= len(self._waiting) <= MAX_RECEIVED:
            self.flowing = False
            self.drift.slipped()
        if not self.flowing:
            if len(self._waiting) < RECEIVING_CUSHION:
                return np.zeros(BLOCK, np.float32)
            self.flowing, self._waiting = True, self._waiting[-RECEIVING_CUSHION:]
        self.drift(len(self._waiting) / RATE)
        block, self._waiting = self._waiting[:BLOCK], self._waiting[BLOCK:]
        return block
