"""The virtual device's camera. It looks at the file that the virtual screen draws in."""

import os
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

PERIOD_S = 0.04


class Picamera2:
    sensor_modes = ({"size": (640, 480), "bit_depth": 10, "fps": 30, "crop_limits": (0, 0, 640, 480)},)

    def __enter__(self) -> Self:
        self._view = np.load(Path(os.environ["LIPBEAM_STATE"], "view.npy"), "r")
        return self

    def _ignore(self, *_: Any, **__: Any) -> None:
        """There is nothing to set up or release."""

    __exit__ = create_video_configuration = configure = start = _ignore

    def capture_request(self, wait: float) -> SimpleNamespace:
        time.sleep(-time.monotonic() % PERIOD_S)
        picture, notes = np.array(self._view), {"SensorTimestamp": time.monotonic_ns(), "ExposureTime": 0}
        return SimpleNamespace(get_metadata=lambda: notes, make_array=lambda _: picture, release=self._ignore)
