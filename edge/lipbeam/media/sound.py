"""Read the sound of any media file, a piece at a time."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
import soxr

from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.media.container import check_whole, open_media, start_s

MIN_RATE, MAX_RATE = 8_000, 384_000
MAX_AMPLITUDE = 1e5  # a float file may hold 16-bit counts; past this it is not sound


class SoundFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        check_whole(path)
        with open_media(path) as container:
            if not container.streams.audio:
                raise LipbeamError(f"{path} has no sound.")
            stream = container.streams.audio[0]
            first = next(container.decode(stream), None)
            if first is None:
                raise LipbeamError(f"{path} is empty: it holds no samples.")
            self.rate, self.n_channels = first.sample_rate, first.layout.nb_channels
            self.start_s = start_s(container) if first.time is None else first.time
            self.duration_s = container.duration / av.time_base if container.duration else None
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise LipbeamError(f"{path} is sampled at {self.rate} Hz; the range is {MIN_RATE} to {MAX_RATE}.")

    def pieces(self) -> Iterator[Float32]:
        """(n_samples, n_channels) pieces of a second, at the file's own rate."""
        # Long pieces let each stage run for a while with its own data in the processor's caches.
        to_float = av.AudioResampler(format="flt", frame_size=self.rate)
        with open_media(self.path) as container:
            for frame in itertools.chain(container.decode(audio=0), [None]):
                if frame and (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.n_channels):
                    raise LipbeamError(f"{self.path} changes its rate or channels midway; convert it to WAV.")
                for converted in to_float.resample(frame):
                    piece = np.asarray(converted.to_ndarray(), np.float32).reshape(-1, self.n_channels)
                    if not np.abs(piece).max(initial=0) <= MAX_AMPLITUDE:
                        raise LipbeamError(f"{self.path} is damaged: it has NaN or impossibly large samples.")
                    yield piece

    def read(self, rate: int) -> Float32:
        """All of it at once, as (n_samples, n_channels) at `rate`."""
        return np.concatenate(list(resampled(self.pieces(), self.rate, rate, self.n_channels)))


def resampled(pieces: Iterable[Float32], rate: int, new_rate: int, n_channels: int) -> Iterator[Float32]:
    """The same (n_samples, n_channels) stream at another rate, with no shift in time."""
    if rate == new_rate:
        yield from pieces
        return
    resampler = soxr.ResampleStream(rate, new_rate, n_channels)
    for piece in pieces:
        yield resampler.resample_chunk(np.ascontiguousarray(piece))
    yield resampler.resample_chunk(np.zeros((0, n_channels), np.float32), last=True)
