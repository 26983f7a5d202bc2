"""The three parts run in step, each hearing from the others as late as it will on a device."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from lipbeam.audio.finisher import Finisher
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.audio_path import AudioPath, State
from lipbeam.engine.estimator import Estimator
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32
from lipbeam.messages import Beam, Cues

CUE_DELAY_S = 0.08
BEAM_DELAY_S = 0.10
MAX_AMPLITUDE = 1e5  # keeps every product of powers inside float32


class Engine:
    """Give it `Vision`'s cues and the microphones at 16 kHz, in pieces of any size; it gives back the talker."""

    def __init__(self, geometry: Geometry | None = None, finisher: Finisher | None = None) -> None:
        """The last stage is the shipped post-filter, unless another `finisher` is given."""
        self._estimator, self._path = Estimator(geometry), AudioPath(geometry, finisher or PostFilter())
        self._cues: deque[Cues] = deque()
        self._beams: deque[tuple[int, Beam]] = deque()
        self._waiting = np.zeros((3, 0), np.float32)
        self._clock = 0  # samples processed
        self._n_given = 0

    @property
    def state(self) -> State:
        return self._path.state

    def see(self, cues: Cues | None) -> None:
        """Cues come in order of time, which counts from the first sample, and before the sound of that time."""
        if cues is not None:
            self._cues.append(cues)

    def process(self, microphones: ArrayLike, far_end: ArrayLike | None = None) -> Float32:
        """(n_samples, 2), and what the loudspeaker was sent meanwhile -> the output that is ready.

        Joined, the outputs line up with the input.
        """
        near = np.asarray(microphones)
        if near.ndim != 2 or near.shape[1] != 2 or near.dtype.kind != "f":
            raise LipbeamError(f"the microphones must be floats shaped (n_samples, 2), not {near.dtype} {near.shape}.")
        far = np.zeros(len(near)) if far_end is None else np.asarray(far_end)
        if far.shape != (len(near),) or far.dtype.kind != "f":
            raise LipbeamError(f"the far end must be {len(near)} floats, not {far.dtype} {far.shape}.")
        samples = np.vstack([near.T, far], dtype=float)
        samples[~np.isfinite(samples)] = 0
        joined = np.hstack([self._waiting, samples.clip(-MAX_AMPLITUDE, MAX_AMPLITUDE)], dtype=np.float32)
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
        out, echo_free = self._path(block[:2], block[2])
        if beam := self._estimator.hear(echo_free):
            self._beams.append((self._clock + round(BEAM_DELAY_S * RATE), beam))
        return out
