"""Guide someone through a two-minute recording to train on, from a camera and a microphone."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import NamedTuple

import av
import numpy as np
import soundfile
from av.container import InputContainer

from lipbeam.audio.resampler import Resampler
from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.media.output import whole_or_nothing
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import USUAL_FRAME_RATE, VideoFile
from lipbeam.media.writers import add_h264, encoded_packets, write_video
from lipbeam.vision.tracker import FaceTracker
from lipbeam_tools.training.labels import speech_by_level


class Prompt(NamedTuple):
    duration_s: float
    text: str


READ, REST = "Read aloud, pausing after each sentence:\n    ", "Stay silent"
SCRIPT = (
    Prompt(9, READ + "Please put the big blue map by the window. We may need it before five."),
    Prompt(6, REST + ", and keep still."),
    Prompt(9, READ + "Few people would move a piano up that path. My brother did, and he fell over."),
    Prompt(6, REST + ", and smile a few times."),
    Prompt(9, READ + "Yes. No. Maybe. Thank you. I see. Go on."),
    Prompt(6, REST + ", and look left, right and down."),
    Prompt(9, READ + "The garden is cold in the early hours. Does anyone still sit out there?"),
    Prompt(6, REST + ", and yawn."),
    Prompt(9, "Say in your own words what you had for breakfast."),
    Prompt(6, REST + ", and lick or press your lips."),
    Prompt(9, READ + "Show me the figures for March, which were wrong. Both of them were far too low."),
    Prompt(6, REST + ", and nod as if listening."),
    Prompt(9, "Smile, and count from one to ten."),
    Prompt(6, REST + ", with your mouth a little open."),
    Prompt(9, "Say quietly how you would get from here to the nearest shop."),
    Prompt(6, REST + ", and keep still."),
)
FACE_CHECK_S = 0.5
TIMEOUT_S = 5


@contextmanager
def open_device(device: str) -> Iterator[InputContainer]:
    """`device` is FFmpeg's DRIVER:NAME. The driver `file` reads a file or a pipe."""
    driver, _, name = device.partition(":")
    try:
        with av.open(name, format=None if driver == "file" else driver, timeout=TIMEOUT_S) as container:
            yield container
    except (av.FFmpegError, ValueError) as error:
        raise LipbeamError(f"{device} cannot be read ({error}); name another, as DRIVER:NAME.") from error


def card_pieces(name: str) -> Iterator[Float32]:
    """Through the service's own code: PyAV's wheel has an ALSA of its own, which finds no device."""
    from lipbeam.devices.sound_card import Capture

    card = Capture(name, (1,), n_blocks=5)
    resampler = Resampler(card.rate, RATE, 1)
    while True:
        yield resampler(card.read(card.rate // 20))[0]


def ffmpeg_pieces(device: str) -> Iterator[Float32]:
    to_mono = av.AudioResampler("flt", "mono", RATE)
    with open_device(device) as source:
        for frame in source.decode(audio=0) if source.streams.audio else ():
            yield from (np.asarray(converted.to_ndarray()[0], np.float32) for converted in to_mono.resample(frame))


def record_sound(device: str, path: Path, started: Event, stop: Event) -> float:
    """Returns the time of the first sample, on the monotonic clock."""
    driver, _, name = device.partition(":")
    pieces, first_s = card_pieces(name) if driver == "alsa" else ffmpeg_pieces(device), None
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for piece in pieces:
            first_s = first_s or time.monotonic() - len(piece) / RATE
            started.set()
            file.write(piece)
            if stop.is_set():
                break
    if first_s is None:
        raise LipbeamError(f"{device} gives no sound; name another with --microphone.")
    return first_s


class Director:
    """Passes frames on until the script ends, showing each prompt in its turn."""

    def __init__(self, script: tuple[Prompt, ...]) -> None:
        self._script = script
        self.first_s = 0.0  # of the first frame, on the monotonic clock
        self.faces_found: list[bool] = []

    def __call__(self, frames: Iterator[av.VideoFrame]) -> Iterator[tuple[float, av.VideoFrame]]:
        tracker, n_shown, until_s, origin_s = FaceTracker(), 0, 0.0, None
        for n, frame in enumerate(frames):
            stamp_s = n / USUAL_FRAME_RATE if frame.pts is None else frame.time
            if origin_s is None:
                origin_s, self.first_s = stamp_s, time.monotonic()
            if (time_s := stamp_s - origin_s) >= until_s:
                if n_shown == len(self._script):
                    return
                print(f"\n[{n_shown + 1}/{len(self._script)}] {self._script[n_shown].text}", flush=True)
                until_s, n_shown = until_s + self._script[n_shown].duration_s, n_shown + 1
            if time_s >= FACE_CHECK_S * len(self.faces_found):
                picture = np.ascontiguousarray(frame.to_ndarray(format="rgb24"), np.uint8)
                self.faces_found.append(bool(tracker(picture, time_s)))
                if self.faces_found[-3:] == [True, False, False] or self.faces_found == [False, False]:
                    print("    (No face in view: face the camera, in good light.)", flush=True)
            yield time_s, frame


def record_pictures(device: str, path: Path, director: Director) -> None:
    with open_device(device) as source, av.open(str(path), "w") as output:
        if not source.streams.video:
            raise LipbeamError(f"{device} gives no pictures; name another with --camera.")
        camera = source.streams.video[0]
        stream = add_h264(output, camera.width, camera.height, camera.guessed_rate or USUAL_FRAME_RATE)
        for packet in encoded_packets(stream, director(source.decode(camera))):
            output.mux(packet)


def record(out: Path, camera: str, microphone: str, script: tuple[Prompt, ...] = SCRIPT) -> None:
    if out.suffix.lower() != ".mp4" or out.exists():
        raise LipbeamError(f"{out} must be a new file whose name ends in .mp4.")
    out.parent.mkdir(parents=True, exist_ok=True)
    started, stop, director = Event(), Event(), Director(script)
    with (
        whole_or_nothing(out) as partial,
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(1) as pool,
    ):
        sound, pictures = Path(scratch, "sound.wav"), Path(scratch, "pictures.mp4")
        listening = pool.submit(record_sound, microphone, sound, started, stop)
        try:
            while not started.wait(0.05):
                if listening.done():
                    listening.result()  # raises why
            record_pictures(camera, pictures, director)
        finally:
            stop.set()
        sound_start_s = listening.result() - director.first_s
        write_video(partial, VideoFile(pictures), SoundFile(sound), sound_start_s)
    print(f"\nSaved {out}. A face was in view {100 * np.mean(director.faces_found):.0f}% of the time.")
    if speech_by_level(SoundFile(out).read(RATE)[:, 0]) is None:
        raise LipbeamError(f"{out} has no clear speech and pauses; check the microphone and record again.")
