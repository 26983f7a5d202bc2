"""Extract the on-camera voice from a recording."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from lipbeam.audio.finisher import Blend
from lipbeam.audio.postfilter import PostFilter
from lipbeam.engine.vision import Vision
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.jobs.methods import (
    MAX_BATCH_S,
    METHODS,
    SCALES,
    STREAMING_METHODS,
    MouthLog,
    by_paper,
    streamed,
    whole_file,
)
from lipbeam.jobs.plot import Plot
from lipbeam.jobs.recording import Recording
from lipbeam.jobs.vad import File
from lipbeam.kernel import Float32
from lipbeam.media.output import whole_or_nothing
from lipbeam.media.sound import SoundFile
from lipbeam.media.spool import Spool
from lipbeam.media.writers import SOUND_SUFFIXES, VIDEO_SUFFIXES, write_sound, write_video
from lipbeam.messages import Faults
from lipbeam.papers import methods as papers
from lipbeam.papers.detectors import with_detector
from lipbeam.papers.model import load_model


def check_choices(out: Path, method: str, scale: str | None) -> None:
    suffixes = (*SOUND_SUFFIXES, *VIDEO_SUFFIXES)
    if out.suffix.lower() not in suffixes:
        raise LipbeamError(f"{out} is not a kind of file that lipbeam writes; use {', '.join(suffixes)}.")
    if method not in METHODS:
        raise LipbeamError(f"there is no method called {method!r}; choose from {', '.join(METHODS)}.")
    if scale is not None and (scale not in SCALES or method not in papers.METHODS):
        raise LipbeamError(f"the scale is one of {', '.join(SCALES)}, for the methods {', '.join(papers.METHODS)}.")


def check_length(sound: SoundFile, method: str) -> None:
    if method in MAX_BATCH_S and (sound.duration_s or 0) > MAX_BATCH_S[method]:
        raise LipbeamError(
            f"{sound.path} is longer than the {MAX_BATCH_S[method] // 60} minutes that the method {method} takes; "
            "split it, or use the default method."
        )


def write_voice(path: Path, voice: Iterable[Float32], recording: Recording) -> None:
    source = recording.microphones.file
    sound = Spool(path.with_suffix(".f32"), recording.at_own_rate(voice), source)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        write_video(path, recording.video, sound, recording.origin_s)
    else:
        write_sound(path, sound.pieces(), sound.rate, source)


def extract(
    mix: File,
    out: File,
    *,
    video: File | None = None,
    far_end: File | None = None,
    geometry: Geometry | None = None,
    method: str = "live",
    scale: str | None = None,
    vad: str | None = None,
    model: File | None = None,
    post_filter: File | None = None,
    face: str | None = None,
    channels: tuple[int, int] | None = None,
    track: int | None = None,
    plot: File | None = None,
    progress: bool = False,
) -> list[str]:
    """Write the voice of the person on camera to `out`, a sound file or a video, aligned with `mix`.

    Returns a line for each fault that was worked around, such as a dead microphone.
    """
    faults: Faults = {}
    check_choices(Path(out), method, scale)
    inputs = [Path(path) for path in (mix, video, far_end, model, post_filter) if path]
    picture = Plot(Path(plot)) if plot else None
    with ExitStack() as outputs:
        partial = outputs.enter_context(whole_or_nothing(Path(out), inputs))
        partial_plot = outputs.enter_context(whole_or_nothing(Path(plot), inputs)) if plot else None
        recording = Recording(
            Path(mix), Path(video) if video else None, Path(far_end) if far_end else None, channels, track
        )
        check_length(recording.microphones.file, method)
        arrays = load_model(model)
        log = MouthLog(arrays) if method in papers.METHODS else None
        pieces = recording.pieces(Vision(with_detector(arrays, vad), geometry, face, log), progress)
        if picture:
            pieces = picture.watch_input(pieces)
        if log:
            voice = by_paper(pieces, log, arrays, method, scale or "projection", faults)
        else:
            run = streamed if method in STREAMING_METHODS else whole_file
            voice = run(pieces, geometry, Blend() if method == "linear" else PostFilter(post_filter), faults)
        write_voice(partial, picture.watch_output(voice) if picture else voice, recording)
        if picture and partial_plot:
            picture.save(partial_plot)
    numbers = recording.microphones.numbers
    return [f"{mix}, from about {time_s:.0f} s: {fault.words(numbers)}." for fault, time_s in faults.items()]
