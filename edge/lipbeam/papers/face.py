"""All that was seen of one face over a recording."""

from dataclasses import dataclass

import numpy as np

from lipbeam.kernel import Float32, Float64
from lipbeam.speaking.lips import MAX_GAP_S


@dataclass(frozen=True)
class Track:
    """Some values for each frame in which the face was seen."""

    times_s: Float64
    values: Float32  # (n_frames, n_values)

    def at(self, times_s: Float64) -> Float32:
        """(len(times_s), n_values), interpolated; NaN where the face was not in view."""
        values = np.array([np.interp(times_s, self.times_s, column) for column in self.values.T], np.float32).T
        after = np.searchsorted(self.times_s, times_s).clip(max=len(self.times_s) - 1)
        nearest_s = np.minimum(abs(self.times_s[after] - times_s), abs(self.times_s[after - 1] - times_s))
        values[nearest_s > MAX_GAP_S / 2] = np.nan
        return values


@dataclass(frozen=True)
class FaceRecord:
    speech: Track
    opening: Track
    size: Track  # the inner lips' width and height
    appearance: Track  # the AAM's parameters
