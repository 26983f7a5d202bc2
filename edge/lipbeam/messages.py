"""All that the engine's three parts tell each other."""

import math
from dataclasses import dataclass
from functools import cached_property

from scipy.special import expit

from lipbeam.kernel import Float32

MAX_FACES = 3


@dataclass(frozen=True)
class FaceCue:
    seat: int  # from 0; a face keeps its seat when it is lost and found again
    speech: float  # probability
    opening: float  # the lips' height, as a share of the eyes' span
    bearing_deg: float | None  # None if the geometry is unknown
    position: float = 0.0  # from -1 at the picture's left edge to 1 at its right


@dataclass(frozen=True)
class Cues:
    """From Vision: the faces that may be heard in one frame, nearest first."""

    time_s: float
    faces: tuple[FaceCue, ...]


def either_fits(first: float, second: float) -> float:
    """From each output's evidence, the probability that one of them is the talker's. In doubt, it leans to yes."""
    return (1 + math.tanh(max(first, second) + 1.5)) / 2


@dataclass(frozen=True)
class Beam:
    """From the Estimator: the filter that keeps the talker, and how far to trust it.

    The remainder is the first microphone less the filter's output.
    """

    taps: Float32  # (2, n_taps)
    seat: int  # the talker's
    by_lips: tuple[float, float] = (0, 0)  # log-likelihood ratios that the output, or the remainder, is theirs
    by_place: tuple[float, float] = (0, 0)
    lone: float = 1.0  # the probability that the two are one source
    worth_s: float = 0.0  # how much sound the filter rests on
    misfit: float = 0.0  # above 0 when the room has just changed

    @cached_property
    def remainder_share(self) -> float:
        """How much of the remainder to add back: all while it may be the talker's, none once it cannot be."""
        first, second = (lips + place for lips, place in zip(self.by_lips, self.by_place, strict=True))
        return float(self.lone * either_fits(first, second) + (1 - self.lone) * min(2 * expit(second - first), 1))
