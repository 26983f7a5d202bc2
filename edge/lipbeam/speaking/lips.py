"""What the lips of each face have done, on the sound's clock."""

import numpy as np

from lipbeam.kernel import Float64
from lipbeam.messages import Cues
from lipbeam.separation.history import FRAME, HOP, N_FRAMES, History
from lipbeam.speaking.evidence import STEP, STEP_S

MAX_GAP_S = 0.25  # two sightings further apart say nothing of the time between


class LipTrack:
    """One face's speech probability, lip opening and position at the middle of each STEP; NaN where it was not seen."""

    def __init__(self, n_frames: int) -> None:
        """It reaches back a little further than so many of the history's frames."""
        self._n_steps = (n_frames * HOP + 2 * FRAME) // STEP
        self._steps = np.full(self._n_steps, -1)
        self._values = np.zeros((self._n_steps, 3))
        self._last: tuple[float, Float64] | None = None

    def add(self, time_s: float, speech: float, opening: float, position: float) -> None:
        values = np.array([speech, opening, position])
        if self._last and 0 < time_s - self._last[0] <= MAX_GAP_S:
            before_s, before = self._last
            for step in range(round(before_s / STEP_S), round(time_s / STEP_S)):
                share = ((step + 0.5) * STEP_S - before_s) / (time_s - before_s)
                self._steps[step % self._n_steps] = step
                self._values[step % self._n_steps] = before + share * (values - before)
        self._last = time_s, values

    def at(self, steps: np.ndarray) -> Float64:
        """(3, *steps.shape): speech, opening and position"""
        rows = steps % self._n_steps
        seen = (self._steps[rows] == steps) & (steps >= 0)
        return np.where(seen, np.moveaxis(self._values[rows], -1, 0), np.nan)

    def speech_in_frames(self, numbers: np.ndarray) -> Float64:
        """The mean speech probability of each long frame. An unseen face may well be talking."""
        # The detector answers about a tenth of a second late, so look at the later half of the frame.
        steps = ((numbers[:, None] + 1) * HOP - FRAME // 2) // STEP + np.arange(6)
        return np.nan_to_num(self.at(steps)[0], nan=0.7).mean(1)

    @property
    def position(self) -> float:
        """Where in the picture the face was last seen."""
        return float(self._last[1][2]) if self._last else 0.0

    def shift(self, history: History) -> float:
        """How far the face is from where it spoke in the history, in halves of the picture's width."""
        speech, _, positions = np.nan_to_num(self.at(((history.numbers + 1) * HOP - FRAME // 2) // STEP))
        weights = history.weights * speech
        return abs(float(weights @ (positions - self.position) / (weights.sum() + 1e-6)))


class Lips:
    """The tracks of all seats, and who was last in view."""

    def __init__(self, n_seats: int, n_frames: int = N_FRAMES) -> None:
        self.tracks = [LipTrack(n_frames) for _ in range(n_seats)]
        self.bearings_deg: dict[int, float | None] = {}  # by seat; kept while no face is in view

    def add(self, cues: Cues) -> None:
        for face in cues.faces:
            self.tracks[face.seat].add(cues.time_s, face.speech, face.opening, face.position)
        if cues.faces:
            self.bearings_deg = {face.seat: face.bearing_deg for face in cues.faces}
