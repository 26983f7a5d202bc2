"""The inputs of `extract`, read side by side on the sound's clock."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.engine.vision import Vision
from lipbeam.jobs.progress import advance, progress_bar
from lipbeam.jobs.vad import no_face
from lipbeam.kernel import Float32
from lipbeam.media.microphones import Microphones
from lipbeam.media.sound import SoundFile, resampled
from lipbeam.media.video import VideoFile
from lipbeam.messages import Cues


class Piece(NamedTuple):
    microphones: Float32  # (n_samples, 2) at RATE
    far_end: Float32  # (n_samples,)
    cues: list[Cues]  # of the frames that the piece spans


class FarEnd:
    """What the loudspeaker was sent, as one channel at RATE; silence once the file ends, or if there is none."""

    def __init__(self, path: Path | None) -> None:
        file = SoundFile(path) if path else None
        self._pieces = resampled(file.pieces(), file.rate, RATE, file.n_channels) if file else iter(())
        self._waiting = np.zeros(0, np.float32)

    def take(self, n_samples: int) -> Float32:
        while len(self._waiting) < n_samples:
            piece = next(self._pieces, np.zeros((RATE, 1), np.float32))
            self._waiting = np.concatenate([self._waiting, piece.mean(1)])
        taken, self._waiting = self._waiting[:n_samples], self._waiting[n_samples:]
        return taken


class Recording:
    def __init__(
        self, mix: Path, video: Path | None, far_end: Path | None, channels: tuple[int, int] | None, track: int | None
    ) -> None:
        self.microphones, self._far_end = Microphones(mix, channels, track), FarEnd(far_end)
        self.video = VideoFile(video or mix)
        # In one file the streams share a clock. Separate files are taken to start together.
        self.origin_s = self.microphones.file.start_s if self.video.path.samefile(mix) else self.video.start_s

    def pieces(self, vision: Vision, progress: bool) -> Iterator[Piece]:
        frames = self.video.frames(self.origin_s)
        frame, n_samples, face_seen = next(frames, None), 0, False
        with progress_bar(self.microphones.file.path, self.microphones.file.duration_s, progress) as bar:
            for sound in self.microphones.pieces(RATE):
                n_samples += len(sound)
                seen = []
                while frame and frame[0] < n_samples / RATE:
                    if cues := vision(frame[1], frame[0]):
                        seen.append(cues)
                        face_seen |= bool(cues.faces)
                    frame = next(frames, None)
                yield Piece(sound, self._far_end.take(len(sound)), seen)
                advance(bar, n_samples / RATE)
        if not face_seen:
            raise no_face(self.video.path)

    def at_own_rate(self, pieces: Iterable[Float32]) -> Iterator[Float32]:
        """The engine's output at the rate of the input, and exactly as long."""
        n_given = 0
        for piece in resampled((piece[:, None] for piece in pieces), RATE, self.microphones.file.rate, 1):
            piece = piece[: self.microphones.n_samples_read - n_given, 0]
            n_given += len(piece)
            yield piece
        yield np.zeros(self.microphones.n_samples_read - n_given, np.float32)
