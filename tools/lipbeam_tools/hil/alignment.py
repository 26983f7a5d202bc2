"""Line a call up with what was played, through drifting clocks and slips, so that the two waves can be compared."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from lipbeam.audio.bridge import MAX_DRIFT
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam_tools.hil.wires import lag_of

PIECE, MAX_SLIP = RATE // 2, 5 * BLOCK
SPEEDS = 1 + np.linspace(-MAX_DRIFT, MAX_DRIFT, 21)
FINENESS = 16  # at so many points for each sample, a straight line between two of them is exact enough


class Course(NamedTuple):
    """The reference's sample n is at `start + speed * n` in the call."""

    start: float
    speed: float


class Call:
    def __init__(self, sound: np.ndarray) -> None:
        self._fine = signal.resample(sound, FINENESS * len(sound))
        self._places = np.arange(len(self._fine)) / FINENESS

    def along(self, course: Course, span: np.ndarray) -> np.ndarray:
        return np.interp(course.start + course.speed * span, self._places, self._fine, 0, 0)

    def course_of(self, wanted: np.ndarray, span: np.ndarray, lag: float) -> Course:
        """The best one for a piece of the reference, within a slip of the whole call's `lag`."""
        around, courses = np.arange(span[0] - MAX_SLIP, span[-1] + MAX_SLIP), []
        for speed in SPEEDS:
            start = lag + (1 - speed) * span[0]
            slip = lag_of(self.along(Course(start, speed), around), wanted, whitening=0) - MAX_SLIP
            courses.append(Course(start + speed * slip, speed))
        return max(courses, key=lambda course: self.along(course, span) @ wanted)


def spliced(before: np.ndarray, after: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The start of one and the rest of the other, cut where that is most like `reference`."""
    cut = int(np.append(0, np.cumsum((before - after) * reference)).argmax())
    return np.concatenate([before[:cut], after[cut:]])


def aligned(sound: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """What in `sound` matches `reference`, piece by piece."""
    call, spans = Call(sound), np.split(np.arange(len(reference)), range(PIECE, len(reference), PIECE))
    lag = lag_of(sound, reference)
    courses, pieces = [Course(lag, 1.0)], []
    for span in spans:
        is_heard = reference[span].var() > 0.1 * reference.var()
        courses.append(call.course_of(reference[span], span, lag) if is_heard else courses[-1])
    for span, *three in zip(spans, courses, courses[1:], [*courses[2:], courses[-1]], strict=False):
        # A slip or a change of speed falls inside a piece, whose one end then belongs with its neighbour.
        last, own, following = (call.along(course, span) for course in three)
        pieces.append(spliced(spliced(last, own, reference[span]), following, reference[span]))
    return np.concatenate(pieces)
