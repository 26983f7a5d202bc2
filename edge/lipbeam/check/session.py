"""What a few seconds of the microphones and the camera gave. It stays in memory."""

from dataclasses import dataclass, field

import numpy as np

from lipbeam.kernel import Float32


@dataclass
class Session:
    origin_s: float = 0.0  # the time of the first sample
    sound: Float32 = field(default_factory=lambda: np.zeros((2, 0), np.float32))  # at RATE
    rate_ratio: float = 1.0  # the card's true rate over the one that it claims
    faces: list[tuple[float, float, float]] = field(default_factory=list)  # time, position from -1 to 1, speech
    brightness: list[tuple[float, float]] = field(default_factory=list)  # time, and from 0 to 1
    frame_costs_s: list[float] = field(default_factory=list)
    sound_fault: str = "the microphones give no sound"
    camera_fault: str = "the camera gives no pictures"
