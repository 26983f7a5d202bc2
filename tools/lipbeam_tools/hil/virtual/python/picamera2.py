"""The virtual device's camera. It looks at the file that the virtual screen draws in."""

import os
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np


class Picamera2:
    sensor_modes = ({"size": (640, 480), "bit_depth": 10, "fps": 30, "crop_limits": (0, 0, 640, 480)},)

    def __enter__(self) -> Self:
        self._view = np.load(Path(os.environ["LIPBEAM_STATE"], "view.npy"), "r")
        return self

    def _ignore(self, *_: Any, **__: Any) -> None:
        """There is nothing to set up or release."""

    __exit__ = configure = start = _ignore

    def create_video_configuration(self, main: dict[str, Any], controls: dict[str, Any], **_: Any) -> None:
        sides = zip(self._view.shape, main["size"][::-1], strict=False)
        self._pixels = np.ix_(*(np.arange(wanted) * side // wanted for side, wanted in sides))
        self._period_s = controls["FrameDurationLimits"][0] / 1e6

    def capture_request(self, wait: float) -> SimpleNamespace:
        time.sleep(-time.monotonic() % self._period_s)
        picture, notes = np.array(self._view[self._pixels]), {"SensorTimestamp": time.monotonic_ns(), "ExposureTime": 0}
        return SimpleNamespace(get_metadata=lambda: notes, make_array=lambda _: picture, release=self._ignore)
