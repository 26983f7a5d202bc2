"""The two microphones in a file, checked to be two real microphones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipbeam.audio.pair import pair_fault
from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.io.sound import SoundFile, resampled
from lipbeam.kernel import Float32


class Microphones:
    def __init__(self, path: Path, channels: tuple[int, int] | None = None) -> None:
        """`channels` counts from 1, and is needed if the file has more than two."""
        self.file = SoundFile(path)
        n_channels = self.file.n_channels
        if n_channels == 1:
            raise LipbeamError(f"{path} has 1 channel; separation needs the two microphones as channels 1 and 2.")
        if channels is None and n_channels > 2:
            raise LipbeamError(f"{path} has {n_channels} channels; pick the microphones, as in --channels 1 2.")
        self._numbers = first, second = channels or (1, 2)
        if first == second or not all(1 <= number <= n_channels for number in self._numbers):
            raise LipbeamError(f"{path} has channels 1 to {n_channels}; pick two of them, not {first} and {second}.")
        self.n_samples_read = 0  # at the file's own rate
        self._check_distinct()

    def pieces(self) -> Iterator[Float32]:
        """(n_samples, 2) pieces at the engine's rate."""
        return resampled(self._own_pieces(), self.file.rate, RATE, 2)

    def _own_pieces(self) -> Iterator[Float32]:
        self.n_samples_read = 0
        columns = [number - 1 for number in self._numbers]
        for piece in self.file.pieces():
            self.n_samples_read += len(piece)
            yield piece[:, columns]

    def _seconds(self) -> Iterator[np.ndarray]:
        """The 2x2 covariance of each second or so."""
        covariance, n_samples = np.zeros((2, 2)), 0
        for piece in self._own_pieces():
            covariance += piece.T.astype(float) @ piece
            if (n_samples := n_samples + len(piece)) >= self.file.rate:
                yield covariance
                covariance, n_samples = np.zeros((2, 2)), 0
        yield covariance

    def _check_distinct(self) -> None:
        """Reads only as far as it takes for the channels to differ. All-silent input passes."""
        total = np.zeros((2, 2))
        for covariance in self._seconds():
            total += covariance
            if total.any() and not pair_fault(total, self._numbers):
                return
        if total.any():
            fault = pair_fault(total, self._numbers)
            raise LipbeamError(f"{self.file.path} {fault}; separation needs two working microphones.")
