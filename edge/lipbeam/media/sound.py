"""Read the sound of any media file, a piece at a time."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
import soxr
from av.container import InputContainer

from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.media.container import check_whole, duration_s, is_default, open_media, start_s
from lipbeam.media.tags import kept
from lipbeam.media.timeline import shifts

MIN_RATE, MAX_RATE = 8_000, 384_000
MAX_AMPLITUDE = 1e5  # times full scale; past this it is not sound
MAX_GAP_S = 3600  # a longer one is a broken clock, and not a pause
# A float file may hold the counts of a converter. It does if more than a few samples are far above full scale.
FULL_SCALES, HEADROOM, STRAY_SHARE = (1, 2**15, 2**23, 2**31), 16, 0.001


def sound_stream(container: InputContainer, path: Path, track: int | None) -> av.AudioStream:
    """The track of that number, counted from 1, or else the one that a player would pick."""
    streams = container.streams.audio
    if not streams:
        raise LipbeamError(f"{path} has no sound.")
    if track is not None and not 1 <= track <= len(streams):
        raise LipbeamError(f"{path} has no sound track {track}; it has {len(streams)}, counted from 1.")
    stream = max(streams, key=is_default) if track is None else streams[track - 1]
    if stream.codec_context is None:
        raise LipbeamError(f"{path} has sound in a format that cannot be decoded; convert it, or pick another --track.")
    return stream


def full_scale(pieces: Iterable[Float32]) -> int:
    """The value that stands for full scale in a float file."""
    n_sounding, n_beyond = 0, np.zeros(len(FULL_SCALES))
    for piece in pieces:
        sizes = np.abs(piece)
        n_sounding += int(np.count_nonzero(sizes))
        if sizes.max() > HEADROOM:
            n_beyond += [np.count_nonzero(sizes > HEADROOM * scale) for scale in FULL_SCALES]
    return next((scale for scale, n in zip(FULL_SCALES, n_beyond, strict=True) if n <= STRAY_SHARE * n_sounding), 1)


class SoundFile:
    def __init__(self, path: Path, track: int | None = None) -> None:
        self.path = path
        check_whole(path)
        with open_media(path) as container:
            stream = sound_stream(container, path, track)
            first = next(container.decode(stream), None)
            if first is None:
                raise LipbeamError(f"{path} is empty: it holds no samples.")
            self.track, self.n_tracks = container.streams.audio.index(stream) + 1, len(container.streams.audio)
            self.rate, self.n_channels = first.sample_rate, first.layout.nb_channels
            self.channel_bit_rate = stream.bit_rate // self.n_channels if stream.bit_rate else None
            self.start_s = start_s(container) if first.time is None else first.time
            self.duration_s = duration_s(container, path)
            self.track_tags = kept(stream.metadata)
            self.tags = self.track_tags if container.format.name == "ogg" else kept(container.metadata)
            is_float = stream.codec_context.name.startswith("pcm_f")
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise LipbeamError(f"{path} is sampled at {self.rate} Hz; the range is {MIN_RATE} to {MAX_RATE}.")
        self._full_scale = full_scale(self._on_time()) if is_float else 1

    def pieces(self) -> Iterator[Float32]:
        """(n_samples, n_channels) pieces of up to a second, at the file's own rate, with 1 as full scale."""
        for piece in self._on_time():
            if not np.abs(piece).max(initial=0) <= MAX_AMPLITUDE * self._full_scale:
                raise LipbeamError(f"{self.path} is damaged: it has NaN or impossibly large samples.")
            yield piece / self._full_scale

    def _on_time(self) -> Iterator[Float32]:
        """The stored values, with silence in the gaps between their timestamps, and without the overlaps."""
        shifted = 0
        for shift, run in itertools.groupby(shifts(self._frames(), self.rate), key=lambda entry: entry[0]):
            if (gap_s := (shift - shifted) / self.rate) > MAX_GAP_S:
                raise LipbeamError(f"{self.path} is damaged: its sound's timestamps jump by {gap_s / 3600:.1f} hours.")
            while shifted < shift:
                n_silent = min(shift - shifted, self.rate)
                shifted += n_silent
                yield np.zeros((n_silent, self.n_channels), np.float32)
            for piece in self._joined(frame for _, frame in run):
                n_skipped = min(shifted - shift, len(piece))
                shifted -= n_skipped
                if n_skipped < len(piece):
                    yield piece[n_skipped:]

    def _frames(self) -> Iterator[av.AudioFrame]:
        with open_media(self.path) as container:
            for frame in container.decode(audio=self.track - 1):
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.n_channels):
                    raise LipbeamError(f"{self.path} changes its rate or channels midway; convert it to WAV.")
                yield frame

    def _joined(self, frames: Iterable[av.AudioFrame]) -> Iterator[Float32]:
        # Long pieces let each stage run for a while with its own data in the processor's caches.
        to_float = av.AudioResampler(format="flt", frame_size=self.rate)
        for frame in itertools.chain(frames, [None]):
            for converted in to_float.resample(frame):
                yield np.asarray(converted.to_ndarray(), np.float32).reshape(-1, self.n_channels)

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
