"""Carry blocks between the microphones' clock and a device with a clock of its own, without ever waiting for it.

Each side is called once for every block of the microphones. It resamples by whatever ratio keeps its buffer level.
"""

import math
import statistics
from typing import Protocol

import numpy as np

from lipbeam.audio.resampler import Resampler
from lipbeam.audio.stft import RATE
from lipbeam.kernel import Float32

WINDOW_BLOCKS = 100  # the buffer's level is the median of so many
# A critically damped loop, per window. It follows 250 ppm within 2 ms, and its pitch change cannot be heard.
PROPORTIONAL, INTEGRAL, MAX_DRIFT = 0.1, 0.0025, 1e-3
STALL_S = 0.015  # by so much a stall widens the range of a window's levels; drift moves them by one period at most
# The first cushion covers a call that is 3 ms late, and those 2 ms. It grows each time that the device runs dry.
FIRST_CUSHION_S, CUSHION_STEP_S, MAX_CUSHION_S = 0.005, 0.003, 0.021
SPARE_S = 0.001  # a server takes whole periods, so any more only adds delay; this much tells late from dry
MAX_BACKLOG_S, MAX_KEPT_BACKLOG_S = 0.025, 0.06  # a delay that is kept needs room above it, or it soon slips again
IDLE_BLOCKS = 20
PAUSE_BLOCKS, PAUSE_POWER = 20, 1e-5  # longer than a gap within a word, and fainter than speech: -50 dBFS
RECEIVING_CUSHION_BLOCKS, MAX_RECEIVED_BLOCKS = 4, 12


class Output(Protocol):
    rate: int
    capacity: int  # samples
    period_s: float  # the steps in which its level falls
    is_card: bool  # a card plays on between the steps, even past what was written; a server takes a step at once

    def room(self) -> int: ...
    def write(self, samples: Float32) -> None: ...
    def flush(self) -> None: ...


class Input(Protocol):
    rate: int

    def available(self) -> int: ...
    def read(self, n_samples: int) -> Float32: ...


class Drift:
    """The speed that holds a buffer at its first level, or at `lowest_s` if that is more.

    It is exactly 1 until the level leaves `tolerance_s`. After a stall of over `stall_s` it holds the new level.
    """

    def __init__(self, tolerance_s: float = 0.0, stall_s: float = math.inf) -> None:
        self.speed = 1.0
        self.steady = 0.0  # how the clocks differ: speed - 1 without the passing corrections
        self.wanted_s: float | None = None
        self._levels_s: list[float] = []
        self._tolerance_s, self._wary_tolerance_s = tolerance_s, tolerance_s / 2
        self._stall_s, self._range_s = stall_s, math.inf

    def __call__(self, level_s: float, lowest_s: float = 0.0) -> None:
        self._levels_s.append(level_s)
        if len(self._levels_s) < WINDOW_BLOCKS:
            return
        levels_s, self._levels_s = self._levels_s, self._levels_s[-1:]  # so that no step falls between two windows
        usual_range_s, self._range_s = self._range_s, max(levels_s) - min(levels_s)
        if self._range_s > usual_range_s + self._stall_s:
            self.wanted_s, self.speed = None, 1 + self.steady
            return
        level_s = statistics.median(levels_s)
        if self.wanted_s is None:
            self.wanted_s = max(level_s, lowest_s)
        error_s = level_s - self.wanted_s
        if abs(error_s) > self._tolerance_s:
            self._tolerance_s = 0.0
            self.steady = min(max(self.steady + INTEGRAL * error_s, -MAX_DRIFT), MAX_DRIFT)
            self.speed = 1 + min(max(self.steady + PROPORTIONAL * error_s, -MAX_DRIFT), MAX_DRIFT)

    def slipped(self) -> None:
        """The buffer ran dry or over, and starts again. Drift may be the cause, so less of it is let pass."""
        if self.wanted_s is not None:
            self._tolerance_s, self.wanted_s = min(self._tolerance_s, self._wary_tolerance_s), None
        self._levels_s = []

    def lower(self, by_s: float) -> None:
        """So much was left out on purpose, which is no drift."""
        if self.wanted_s is not None:
            self.wanted_s -= by_s
        self._levels_s = [level_s - by_s for level_s in self._levels_s]


class Sender:
    """The device's own buffer takes up the slack, so the bridge adds only its cushion to the delay.

    With `catches_up`, the delay that a slip or a stall leaves is cut out of the next pause. That is not for a
    loudspeaker, whose echo it would move. So would resampling, for many seconds and too fast to follow.
    """

    def __init__(
        self,
        output: Output,
        same_clock: bool = False,
        cushion_s: float = FIRST_CUSHION_S,
        catches_up: bool = False,
        rate: int = RATE,
    ) -> None:
        """`rate` is that of the blocks."""
        self.drift = Drift(0.0 if output.is_card else 1.5 * output.period_s, STALL_S)
        self.n_slips = 0
        self.n_lost = 0  # samples at the output's rate that were taken while it flowed, and then thrown away
        self.level_s = 0.0
        self._output, self._same_clock, self._catches_up = output, same_clock, catches_up
        self._resampler = Resampler(rate, output.rate, 1)
        self._backlog = np.zeros(0, np.float32)
        self._max_backlog_s = MAX_BACKLOG_S if catches_up else MAX_KEPT_BACKLOG_S
        self._unseen_s = output.period_s if output.is_card else 0.0  # the most that is played and not yet told
        self._cushion_s = cushion_s if output.is_card else max(cushion_s, output.period_s + SPARE_S)
        self._return_to_s: float | None = None  # the level to go back to in a pause
        self._n_probed, self._n_untaken, self._n_full, self._n_quiet = 0, 0, 0, 0

    @property
    def flowing(self) -> bool:
        """The device has taken more silence than it can hold, so someone is listening."""
        return self._n_probed > 4 * self._output.capacity

    @property
    def _first_level_s(self) -> float:
        """A card's level may be a period too high when it is set, and must still show a period at its lowest."""
        return self._cushion_s + 2 * self._unseen_s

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
            self.n_lost += n_held + len(self._backlog) + len(samples)
            self._n_probed, self._n_full, self._backlog, self._return_to_s = 0, 0, self._backlog[:0], None
            self.drift.slipped()
            return
        told_s = (n_held + len(self._backlog)) / output.rate
        self.level_s = max(told_s - self._unseen_s / 2, 0.0)
        wanted_s = self.drift.wanted_s
        self.drift(told_s, self._first_level_s - self._unseen_s / 2 if output.is_card else 0.0)
        if self.drift.wanted_s is None:
            self._return_to_s = self._return_to_s or wanted_s
        self._mend_backlog(n_held)
        if self._catches_up:
            samples = self._without_delay(samples, not gain or float(block @ block) < PAUSE_POWER * len(block))
        waiting = np.concatenate([self._backlog, samples])
        if not gain:
            waiting[:] = 0
        output.write(waiting[:room])
        self._backlog = waiting[room:]

    def _probe(self, n_samples: int, room: int, n_held: int) -> None:
        """Send only silence, so that no old speech waits for a host that is idle."""
        output = self._output
        n_silent = min(room, max(n_samples + round(self._first_level_s * output.rate) - n_held, 0))
        if not output.is_card and self._n_untaken > IDLE_BLOCKS:  # one with a longer period waits for all of it
            n_silent = room
        else:
            self._n_untaken = 0 if n_silent else self._n_untaken + 1
        output.write(np.zeros(n_silent, np.float32))
        self._n_probed += n_silent

    def _mend_backlog(self, n_held: int) -> None:
        rate = self._output.rate
        n_unseen, n_told = round(self._unseen_s * rate), n_held + len(self._backlog)
        if n_held < n_unseen or not n_told:
            # A card may be past the end already, with no underrun raised. What it skips must be silence.
            self._cushion_s = min(self._cushion_s + CUSHION_STEP_S, MAX_CUSHION_S)
            silence = np.zeros(max(round(self._first_level_s * rate) - n_told, n_unseen), np.float32)
            self._backlog = np.concatenate([silence, self._backlog])
        elif len(self._backlog) > self._max_backlog_s * rate + 2 * n_unseen:
            self.n_lost += len(self._backlog)
            self._backlog = self._backlog[:0]
        else:
            return
        self.n_slips += 1
        self._return_to_s = max(self._return_to_s or self.drift.wanted_s or 0.0, self._first_level_s)
        self.drift.slipped()

    def _without_delay(self, samples: Float32, is_quiet: bool) -> Float32:
        """It waits for the level to be measured again after the slip, and then for a pause."""
        self._n_quiet = self._n_quiet + 1 if is_quiet else 0
        if self._n_quiet <= PAUSE_BLOCKS or self._return_to_s is None or self.drift.wanted_s is None:
            return samples
        n_cut = min(max(round((self.drift.wanted_s - self._return_to_s) * self._output.rate), 0), len(samples))
        if n_cut < len(samples):
            self._return_to_s = None
        self.drift.lower(n_cut / self._output.rate)
        return samples[n_cut:]


class Receiver:
    def __init__(self, source: Input, rate: int = RATE) -> None:
        """`rate` is that of the blocks."""
        self.drift = Drift()
        self.flowing = False
        self.n_lost = 0  # samples at that rate
        self._n_missed = IDLE_BLOCKS  # blocks since it last flowed
        self._source, self._rate, self._resampler = source, rate, Resampler(source.rate, rate, 1)
        self._waiting = np.zeros(0, np.float32)

    def __call__(self) -> Float32:
        """The next block, or silence while nothing comes."""
        size = self._rate // 100
        cushion = RECEIVING_CUSHION_BLOCKS * size
        if n_samples := self._source.available():
            received = self._resampler(self._source.read(n_samples), self.drift.speed)[0]
            self._waiting = np.concatenate([self._waiting, received])
        if self.flowing and not size <= len(self._waiting) <= MAX_RECEIVED_BLOCKS * size:
            self.flowing = False
            self.drift.slipped()
        if not self.flowing:
            if len(self._waiting) < cushion:
                self._n_missed += 1
                return np.zeros(size, np.float32)
            # A device does not tell how much it overran, but the gap does. A long one is a host that was idle.
            n_gap = self._n_missed * size if self._n_missed < IDLE_BLOCKS else 0
            self.n_lost += max(len(self._waiting) - cushion, n_gap)
            self.flowing, self._waiting, self._n_missed = True, self._waiting[-cushion:], 0
        self.drift(len(self._waiting) / self._rate)
        block, self._waiting = self._waiting[:size], self._waiting[size:]
        return block
