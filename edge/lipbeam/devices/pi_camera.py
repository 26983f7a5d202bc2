"""A Raspberry Pi camera, through picamera2."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from picamera2 import Picamera2

from lipbeam.errors import LipbeamError
from lipbeam.kernel import Picture

TIMEOUT_S = 1.0  # picamera2 says nothing when the sensor stops
FIRST_TIMEOUT_S = 2.0
DEVICES = Path("/dev")
FLICKER_MANUAL = 1  # libcamera's AeFlickerMode. The Pi has no automatic one.


def widest_mode(modes: Sequence[dict[str, Any]], fps: int) -> dict[str, Any]:
    """The smallest sensor mode with the whole view. Left to itself, a small picture gets a narrow crop."""
    return min(modes, key=lambda mode: (mode["fps"] < fps, -mode["crop_limits"][2], mode["size"][0]))


def flicker_period_us(fps: int) -> int:
    """Lamps flicker at 100 or 120 Hz. A frame rate that divides one holds it still, and exposure cancels the other."""
    return round(1e6 / (120 if 100 % fps == 0 else 100))


def why_no_camera() -> str:
    """libcamera leaves out a camera whose nodes it may not open, as if there were none."""
    for pattern in ("dma_heap/*", "media[0-9]*"):
        nodes = sorted(DEVICES.glob(pattern))
        if nodes and not any(os.access(node, os.R_OK | os.W_OK) for node in nodes):
            return f"the Pi camera needs {nodes[0]}, which this user may not open; both must be in the group video."
    return "no Pi camera was found; with the power off, seat its ribbon at both ends."


def pi_frames(width: int, fps: int) -> Iterator[tuple[float, Picture]]:
    """Each picture, with the middle of its first row's exposure on the monotonic clock. Late ones are skipped."""
    try:
        camera = Picamera2()
    except (RuntimeError, IndexError) as error:
        raise LipbeamError(why_no_camera()) from error
    with camera:
        mode = widest_mode(camera.sensor_modes, fps)
        # With the sensor's own shape, none of its width is cut off. BGR888 is red first in memory.
        size = width, 2 * round(width * mode["size"][1] / mode["size"][0] / 2)
        camera.configure(
            camera.create_video_configuration(
                main={"size": size, "format": "BGR888"},
                raw=None,
                sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
                controls={
                    "FrameDurationLimits": (10**6 // fps,) * 2,
                    "AeFlickerMode": FLICKER_MANUAL,
                    "AeFlickerPeriod": flicker_period_us(fps),
                },
                buffer_count=3,
                queue=False,
            )
        )
        camera.start()
        timeout_s = FIRST_TIMEOUT_S
        while True:
            try:
                request = camera.capture_request(wait=timeout_s)
            except TimeoutError:
                camera.cancel_all_and_flush()
                raise LipbeamError("the Pi camera has stopped; check its ribbon and the power supply.") from None
            try:
                notes, picture = request.get_metadata(), request.make_array("main")
            finally:
                request.release()
            timeout_s = TIMEOUT_S
            yield notes["SensorTimestamp"] / 1e9 - notes["ExposureTime"] / 2e6, picture
