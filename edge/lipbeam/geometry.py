"""Where the camera looks, relative to the microphones."""

import math
from dataclasses import dataclass

from lipbeam.errors import LipbeamError

SPEED_OF_SOUND = 343.0
MAX_SPACING_M = 0.5


@dataclass(frozen=True)
class Geometry:
    """A bearing is 0 at right angles to the microphones' line, and positive toward the second one."""

    mic_spacing_m: float
    camera_fov_deg: float  # horizontal
    camera_yaw_deg: float = 0.0  # the bearing of the picture's centre; its right side is positive

    def __post_init__(self) -> None:
        if not 0 < self.mic_spacing_m <= MAX_SPACING_M:
            raise LipbeamError(
                f"the microphone spacing is {self.mic_spacing_m:g}; "
                f"give it in metres, above 0 and at most {MAX_SPACING_M} (58 mm is 0.058)."
            )
        if not 10 <= self.camera_fov_deg < 180:
            raise LipbeamError(f"the field of view is {self.camera_fov_deg:g}; give 10 to 179 degrees.")
        if not -180 <= self.camera_yaw_deg <= 180:
            raise LipbeamError(f"the camera's yaw is {self.camera_yaw_deg:g}; give -180 to 180 degrees.")

    def bearing_deg(self, position: float) -> float:
        """The bearing of a point in the picture, from -1 at its left edge to 1 at its right."""
        off_centre = math.atan(position * math.tan(math.radians(self.camera_fov_deg / 2)))
        return self.camera_yaw_deg + math.degrees(off_centre)

    def lead_s(self, bearing_deg: float) -> float:
        """How much sooner sound from this bearing reaches the second microphone than the first."""
        return self.mic_spacing_m * math.sin(math.radians(bearing_deg)) / SPEED_OF_SOUND
