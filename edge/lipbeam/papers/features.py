"""What the thesis's detectors can read from a mouth. Each extractor follows one face."""

from collections.abc import Callable

import numpy as np
import pywt
from scipy import fft

from lipbeam.kernel import Float32
from lipbeam.vision.flow import MouthMotion
from lipbeam.vision.mouth import PATCH_HEIGHT, PATCH_WIDTH, PIXELS_PER_UNIT, Mouth

Features = Callable[[Mouth, float], Float32]

KNEE_PIXELS = 0.3  # motion above this is compressed, so that one twitch does not fill the window
N_DCT_ROWS, N_DCT_COLUMNS = 6, 8
WAVELET, WAVELET_LEVELS = "db2", 3
N_FEATURES = {
    "flow": PATCH_HEIGHT * PATCH_WIDTH // 4 ** (MouthMotion.FINEST_LEVEL + 1),
    "size": 2,
    "dct": N_DCT_ROWS * N_DCT_COLUMNS,
    "wavelet": PATCH_HEIGHT * PATCH_WIDTH // 4 ** (WAVELET_LEVELS - 1),
}


class FlowMagnitudes:
    """Chapter 6: how far each part of the mouth has moved since the last frame."""

    def __init__(self) -> None:
        self._motion = MouthMotion()

    def __call__(self, mouth: Mouth, period_s: float) -> Float32:
        down, right = self._motion(mouth.patch, period_s)
        return np.log(np.hypot(down, right).ravel() + np.float32(KNEE_PIXELS))


def lip_size(mouth: Mouth, period_s: float = 0) -> Float32:
    """Width and height of the inner lip contour, as shares of the eyes' span."""
    lips = mouth.inner_lip
    return np.array([lips[10, 0] - lips[0, 0], lips[15, 1] - lips[5, 1]], np.float32) / PIXELS_PER_UNIT


def standardised(patch: Float32) -> Float32:
    return (patch - patch.mean()) / (patch.std() + np.float32(1e-3))


def dct_coefficients(mouth: Mouth, period_s: float = 0) -> Float32:
    return fft.dctn(standardised(mouth.patch), norm="ortho")[:N_DCT_ROWS, :N_DCT_COLUMNS].ravel()


def wavelet_coefficients(mouth: Mouth, period_s: float = 0) -> Float32:
    """The coarsest level's approximation and details."""
    coarse, details, *_ = pywt.wavedec2(standardised(mouth.patch), WAVELET, "periodization", WAVELET_LEVELS)
    return np.ravel([coarse, *details])
