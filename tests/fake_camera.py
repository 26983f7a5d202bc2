"""picamera2's own classes, signatures and buffer reshaping, over a sensor that is not there."""

import sys
import time
from unittest.mock import MagicMock, create_autospec

import numpy as np

for name in ("libcamera", "kms", "pykms", "prctl", "pidng", "pidng.camdefs", "pidng.core"):
    sys.modules[name] = MagicMock()

import picamera2  # noqa: E402
from picamera2.request import CompletedRequest, Helpers  # noqa: E402

REAL = picamera2.Picamera2
EXPOSURE_US = 20_000
# Camera Module 2. Its smallest mode sees a third of the width.
MODES = [
    {"size": (640, 480), "bit_depth": 10, "fps": 103.3, "crop_limits": (1000, 752, 1280, 960)},
    {"size": (1640, 1232), "bit_depth": 10, "fps": 41.9, "crop_limits": (0, 0, 3280, 2464)},
    {"size": (1920, 1080), "bit_depth": 10, "fps": 47.6, "crop_limits": (680, 692, 1920, 1080)},
    {"size": (3280, 2464), "bit_depth": 10, "fps": 21.2, "crop_limits": (0, 0, 3280, 2464)},
]


def fake_camera(picture, is_stalled):
    """A Picamera2 class whose rows are padded. `requests` on its instance lists those that it gave out."""
    kind = create_autospec(REAL)
    camera = kind.return_value
    camera.sensor_modes, camera.requests = MODES, []
    camera.__enter__.return_value, camera.__exit__.return_value = camera, False
    camera.create_video_configuration.side_effect = lambda **settings: settings

    def capture_request(wait):
        time.sleep(wait if is_stalled() else 0.04)
        if is_stalled():
            raise TimeoutError
        main = camera.configure.call_args.args[0]["main"]
        width, height = main["size"]
        rows = np.full((height, 3 * width + 96), 255, np.uint8)
        shown = np.pad(picture, ((0, height), (0, width), (0, 0)))[:height, :width]
        rows[:, : 3 * width] = (shown if main["format"] == "BGR888" else shown[..., ::-1]).reshape(height, -1)
        request = MagicMock(spec=CompletedRequest)
        request.make_array.return_value = Helpers(camera).make_array(rows.ravel(), {**main, "stride": rows.shape[1]})
        request.get_metadata.return_value = {"SensorTimestamp": time.monotonic_ns(), "ExposureTime": EXPOSURE_US}
        camera.requests = [*camera.requests[-9:], request]
        return request

    camera.capture_request.side_effect = capture_request
    return kind
