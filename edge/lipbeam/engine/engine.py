"""The three parts run in step, each hearing from the others as late as it will on a device."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.audio_path import AudioPath, State
from lipbeam.engine.estimator import Estimator
from lipbeam.engine.messages import Beam, Cues
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32

CUE_DELAY_S = 0.08
BEAM_DELAY_S = 0.10
MAX_AMPLITUDE = 1e5  # keeps every product of powers inside float32


class Engine:
    """Give it `Vision`'s cues and the microphones at 16 kHz, in pieces of any size; it gives back the talker."""

    def __init__(self, geometry: Geometry | None = None) -> None:
        self._estimator, self._path = Estimator(geometry), AudioPath()
        self._cues: deque[Cues] = deque()
        self._beams: deque[tuple[int, Beam]] = deque()
        self._waiting = np.zeros((2, 0), np.float32)
        self._clock = 0  # samples processed
        self._n_given = 0

    @property
    def state(self) -> State:
        return self._path.state

    def see(self, cues: Cues | None) -> None:
        """Cues come in order of time, which counts from the first sample, and before the sound of that time."""
        if cues is not None:
            self._cues.append(cues)

    def process(self, microphones: ArrayLike) -> Float32:
        """(n_samples, 2) -> the output that is ready. Joined, the outputs line up with the input."""
        samples = np.asarray(microphones)
        if samples.ndim != 2 or samples.shape[1] != 2 or samples.dtype.kind != "f":
            raise LipbeamError(
                f"the engine takes floats of shape (n_samples, 2), not {samples.dtype} {samples.shape}."
            )
        finite = (
            np.nan_to_num(samples.T, posinf=0, neginf=0)
            .astype(np.float64)
            .clip(-MAX_AMPLITUDE, MAX_AMPLITUDE)
        )
        joined = np.concatenate([self._waiting, finite], axis=1, dtype=np.float32)
        n_blocks = joined.shape[1] // BLOCK
        self._waiting = joined[:, n_blocks * BLOCK :]
        out = np.empty((n_blocks, BLOCK), np.float32)
        for n in range(n_blocks):
            out[n] = self._step(joined[:, n * BLOCK : (n + 1) * BLOCK])
        n_ready = max(self._clock - self._path.delay, 0) - self._n_given
        self._n_given += n_ready
        return out.ravel()[out.size - n_ready :]

    def finish(self) -> Float32:
        """The rest of the output, which makes it as long as the input."""
        n_owed = self._clock + self._waiting.shape[1] - self._n_given
        return self.process(np.zeros((BLOCK * math.ceil(self._path.delay / BLOCK + 1), 2)))[:n_owed]

    def _step(self, block: Float32) -> Float32:
        self._clock += BLOCK
        while self._cues and round((self._cues[0].time_s + CUE_DELAY_S) * RATE) <= self._clock:
            self._estimator.see(self._cues[0])
            self._path.see(self._cues.popleft())
        while self._beams and self._beams[0][0] < self._clock:
            self._path.steer(self._beams.popleft()[1])
        if beam := self._estimator.hear(block):
            self._beams.append((self._clock + round(BEAM_DELAY_S * RATE), beam))
        return self._path(block)
