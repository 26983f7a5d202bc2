"""A generated talker: NASA's public-domain portrait of Eileen Collins, with a jaw that follows a voice."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

from lipbeam.audio.stft import RATE
from lipbeam.kernel import Float64, Picture
from lipbeam.media.writers import add_h264, encoded_packets
from lipbeam.vision.mesh import INNER_LIP
from lipbeam.vision.tracker import FaceTracker
from lipbeam_tools.simulation.stand_in import voice_loudness

WIDTH, HEIGHT, FPS = 640, 480, 25
CROP = (30, 0, 420, 292)  # of the portrait: left, top, right, bottom
MAX_GAP = 0.26  # of the mouth's width
LIPS_LEAD_S = 0.04
CAVITY = np.array([55, 18, 22])
LABEL = "GENERATED TALKER: a still photograph, animated to a synthetic voice"


class Puppet:
    def __init__(self) -> None:
        self._still = np.array(
            Image.fromarray(data.astronaut()).crop(CROP).resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
        )
        (face,) = FaceTracker()(self._still, 0)
        ring = face.landmarks[INNER_LIP, :2]
        left, right, middle = ring[0, 0], ring[10, 0], ring[:, 1].mean()
        self._width = width = right - left
        self._rows = np.arange(round(middle - 0.5 * width), round(middle + 2 * width))[:, None]
        self._columns = x = np.arange(round(left - 0.7 * width), round(right + 0.7 * width))
        # She grins, so her teeth are cut out first: what lies between these two lines is never shown.
        self._upper = np.interp(x, *ring[:11].T)
        self._lower = np.maximum(np.interp(x, *ring[[0, *range(19, 9, -1)]].T), self._upper)
        across = (x - (left + right) / 2) / width
        self._lens = np.sqrt(np.clip(1 - (2 * across) ** 2, 0, 1))
        self._jaw = np.cos(np.clip(across / 1.2, -1, 1) * np.pi / 2) ** 2

    def __call__(self, opening: float) -> Picture:
        """The portrait with its mouth shut (0) to wide open (1)."""
        gap = opening * MAX_GAP * self._width
        depth = (self._rows - self._upper) / self._width
        lip_drop = gap * self._lens - (self._lower - self._upper)
        jaw_drop = (0.8 * gap - (self._lower - self._upper).max() / 2) * self._jaw
        share = np.clip(depth / 0.6, 0, 1)
        drop = ((1 - share) * lip_drop + share * jaw_drop) * np.clip((1.8 - depth) / 0.8, 0, 1) * (depth > 0)
        where = np.broadcast_arrays(self._rows - drop, self._columns)
        moved = np.stack([ndimage.map_coordinates(self._still[..., k], where, order=1) for k in range(3)], -1)
        below = self._rows - self._upper
        dark = (np.clip(below + 1, 0, 1) * np.clip((gap + 1) * self._lens - below, 0, 1) * (self._lens > 0))[..., None]
        picture = self._still.copy()
        picture[self._rows, self._columns] = moved + dark * (CAVITY - moved)
        return picture


def talking_pictures(voice: Float64, fps: float = FPS) -> Iterator[Picture]:
    """Frames for the length of `voice`, with the head swaying a little."""
    puppet, loudness = Puppet(), voice_loudness(voice)
    loudness /= np.percentile(loudness, 98) + 1e-9
    for time_s in np.arange(0, len(voice) / RATE, 1 / fps):
        opening = min(np.interp(100 * (time_s + LIPS_LEAD_S), np.arange(len(loudness)), loudness), 1) ** 1.5
        sway = (6 * np.sin(0.9 * time_s), 3 * np.sin(1.4 * time_s))
        image = Image.fromarray(puppet(opening)).rotate(
            2 * np.sin(0.6 * time_s), Image.Resampling.BILINEAR, translate=sway
        )
        pen = ImageDraw.Draw(image)
        pen.rectangle((0, HEIGHT - 30, WIDTH, HEIGHT), "black")
        pen.text((10, HEIGHT - 25), LABEL, "white", font_size=18)
        yield np.asarray(image)


def write_pictures(path: Path, pictures: Iterable[Picture], fps: int = FPS) -> None:
    with av.open(str(path), "w") as output:
        stream = add_h264(output, WIDTH, HEIGHT, fps)
        frames = ((n / fps, av.VideoFrame.from_ndarray(picture, "rgb24")) for n, picture in enumerate(pictures))
        output.mux(list(encoded_packets(stream, frames)))
