"""Extract the on-camera voice from a recording."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.engine.engine import Engine
from lipbeam.engine.messages import Cues
from lipbeam.engine.vision import Vision
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.io.microphones import Microphones
from lipbeam.io.output import whole_or_nothing
from lipbeam.io.sound import SoundFile, resampled
from lipbeam.io.video import VideoFile
from lipbeam.io.writers import SOUND_SUFFIXES, VIDEO_SUFFIXES, write_sound, write_video
from lipbeam.jobs.plot import Plot
from lipbeam.jobs.progress import advance, progress_bar
from lipbeam.jobs.vad import File, no_face
from lipbeam.kernel import Float32
from lipbeam.model import load_model


class Recording:
    """The sound and the picture, read side by side on the sound's clock."""

    def __init__(self, mix: Path, video: Path | None, channels: tuple[int, int] | None) -> None:
        self.microphones = Microphones(mix, channels)
        self.video = VideoFile(video or mix)
        # In one file the streams share a clock. Two files are taken to start together.
        self.origin_s = self.microphones.file.start_s if self.video.path.samefile(mix) else self.video.start_s

    def pieces(self, vision: Vision, progress: bool) -> Iterator[tuple[Float32, list[Cues]]]:
        """Each piece of sound, with the cues of the frames that it spans."""
        frames = self.video.frames(self.origin_s)
        frame, n_samples, face_seen = next(frames, None), 0, False
        with progress_bar(self.microphones.file.path, self.microphones.file.duration_s, progress) as bar:
            for piece in self.microphones.pieces():
                n_samples += len(piece)
                seen = []
                while frame and frame[0] < n_samples / RATE:
                    if cues := vision(frame[1], frame[0]):
                        seen.append(cues)
                        face_seen |= bool(cues.faces)
                    frame = next(frames, None)
                yield piece, seen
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


def live(
    engine: Engine, pieces: Iterable[tuple[Float32, list[Cues]]], plot: Plot | None
) -> Iterator[Float32]:
    for piece, seen in pieces:
        for cues in seen:
            engine.see(cues)
        out = engine.process(piece)
        if plot:
            for cues in seen:
                plot.see(cues)
            plot.before.hear(piece[:, 0])
            plot.after.hear(out)
        yield out
    yield engine.finish()


def extract(
    mix: File,
    out: File,
    *,
    video: File | None = None,
    geometry: Geometry | None = None,
    vad: str | None = None,
    model: File | None = None,
    face: str | None = None,
    channels: tuple[int, int] | None = None,
    plot: File | None = None,
    progress: bool = False,
) -> None:
    """Write the voice of the person on camera to `out`, a sound file or a video, aligned with `mix`."""
    out = Path(out)
    suffixes = (*SOUND_SUFFIXES, *VIDEO_SUFFIXES)
    if out.suffix.lower() not in suffixes:
        raise LipbeamError(f"{out} is not a kind of file that lipbeam writes; use {', '.join(suffixes)}.")
    inputs = [Path(path) for path in (mix, video, model) if path]
    picture = Plot(Path(plot)) if plot else None
    with ExitStack() as outputs:
        partial = outputs.enter_context(whole_or_nothing(out, inputs))
        partial_plot = outputs.enter_context(whole_or_nothing(Path(plot), inputs)) if plot else None
        recording = Recording(Path(mix), Path(video) if video else None, channels)
        vision = Vision(load_model(model), vad, geometry, face)
        voice = recording.at_own_rate(live(Engine(geometry), recording.pieces(vision, progress), picture))
        if out.suffix.lower() in SOUND_SUFFIXES:
            write_sound(partial, voice, recording.microphones.file.rate)
        else:
            soundtrack = partial.with_suffix(".flac")
            write_sound(soundtrack, voice, recording.microphones.file.rate)
            write_video(partial, recording.video, SoundFile(soundtrack), recording.origin_s)
        if picture and partial_plot:
            picture.save(partial_plot)
