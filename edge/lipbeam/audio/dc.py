"""Take a constant offset out of the sound, and leave the voice's phase alone."""

import math

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.kernel import Float32, Float64, kernel

POLE_HZ = 4.0  # the corner is at half of this: higher forgets a step sooner, and bends the lowest notes
SHARE = 2 * math.pi * POLE_HZ / RATE


@kernel
def remove_offsets(block: Float32, offsets: Float64) -> None:
    """Subtract from each row, in place, what two one-pole low-passes leave of it.

    The error at a frequency f falls as (POLE_HZ / f)^2, where a plain high-pass's falls only as POLE_HZ / f.
    offsets: (n_channels, 2), carried between calls, and NaN before the first
    """
    for row, offset in zip(block, offsets):  # noqa: B905 (numba has no `strict`)
        if row.min() == row.max():  # a constant is all offset, so digital silence stays exact
            offset[:] = row[0]
        elif math.isnan(offset[0]):
            offset[:] = row.mean()
        first, second = offset[0], offset[1]
        for n in range(len(row)):
            first += SHARE * (row[n] - first)
            second += SHARE * (first - second)
            row[n] -= second
        offset[0], offset[1] = first, second


class DcBlocker:
    def __init__(self, n_channels: int) -> None:
        self._offsets = np.full((n_channels, 2), np.nan)

    def __call__(self, block: Float32) -> None:
        """Change a (n_channels, n_samples) block in place."""
        remove_offsets(block, self._offsets)
