"""The desktop's side of the rig: a screen, two loudspeakers, and the two ends of the USB call."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from lipbeam.kernel import Picture
from lipbeam_tools.demo.face import FPS, HEIGHT, WIDTH
from lipbeam_tools.hil.wires import Player, Recorder

SHAPE = (HEIGHT, WIDTH, 3)
LEAD_S = 0.5  # the screen starts so much before the sound, which leaves room to shift either


class Screen:
    """The whole screen, through ffplay."""

    def __init__(self) -> None:
        raw = ["-f", "rawvideo", "-pixel_format", "rgb24", "-video_size", f"{WIDTH}x{HEIGHT}"]
        prompt = ["-framerate", "200", "-fflags", "nobuffer", "-probesize", "32", "-vf", "setpts=0"]
        command = ["ffplay", "-loglevel", "error", "-fs", "-autoexit", *raw, *prompt, "-"]
        self._player = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)

    def __call__(self, picture: Picture) -> None:
        if self._player.stdin:
            self._player.stdin.write(picture.tobytes())


@dataclass
class Desk:
    """The names are PulseAudio's, which PipeWire also answers to."""

    screen: Callable[[Picture], None]
    loudspeakers: str
    from_device: str
    to_device: str
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    room: Callable[[np.ndarray], np.ndarray] = np.asarray  # a real one needs no help
    picture_late_s: float = 0.0  # as measured; it is made up for

    def call(self) -> Recorder:
        return Recorder(self.from_device, self.environment)

    def played(self) -> Recorder:
        return Recorder(f"{self.loudspeakers}.monitor", self.environment)

    def far_end(self, sound: np.ndarray) -> Player:
        return Player(self.to_device, np.stack([sound, sound], 1), self.environment).start()

    @contextmanager
    def performing(self, sound: np.ndarray, pictures: Sequence[Picture] = ()) -> Iterator[Player]:
        """Play (n_samples, 2), left and right, with its pictures. The screen is left black."""
        player, stop = Player(self.loudspeakers, self.room(sound), self.environment), threading.Event()
        start_s = time.monotonic() + LEAD_S

        def show() -> None:
            for n, picture in enumerate(pictures):
                if stop.wait(start_s - self.picture_late_s + n / FPS - time.monotonic()):
                    break
                self.screen(picture)
            self.screen(np.zeros(SHAPE, np.uint8))

        showing = threading.Thread(target=show)
        showing.start()
        time.sleep(LEAD_S)
        try:
            yield player.start()
        finally:
            stop.set()
            player.stop()
            showing.join()
