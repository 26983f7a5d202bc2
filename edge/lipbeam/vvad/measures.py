"""Measures of a mouth that mean the same on any face, and their course over the last second or so."""

import math

import numpy as np

from lipbeam.kernel import Float32, kernel
from lipbeam.vision.flow import MouthMotion
from lipbeam.vision.mouth import Mouth

# Positions come first. Speeds are per 40 ms, and all lengths are in the patch's pixels.
N_POSITIONS, N_SPEEDS = 6, 8
N_MEASURES = N_POSITIONS + N_SPEEDS
SPANS_S = np.array([0.05, 0.13, 0.35, 0.9], np.float32)
N_TRACKS = 3  # of each measure's speed: its mean, its size, and the size of its change
N_TRENDS = len(SPANS_S) * (N_TRACKS * N_MEASURES + N_POSITIONS) + 1 + N_MEASURES
KNEE = 0.05  # speeds below this are noise, and above it count by their logarithm


@kernel
def measure(patch: Float32, before: Float32, flow: Float32, outer: Float32, inner: Float32) -> Float32:
    """Lip shape, appearance and flow. Patches have a mean of 1; the flow has a vector for each 4x4 pixels."""
    line = min(max(round((inner[5, 1] + inner[15, 1]) / 2), 10), 34)
    mouth, mouth_before = patch[line - 6 : line + 7, 22:42], before[line - 6 : line + 7, 22:42]
    rows = mouth.sum(axis=1) / mouth.shape[1]
    middle = line // 4
    speed = np.sqrt(flow[0] ** 2 + flow[1] ** 2)
    measures = [
        (inner[14:17, 1].sum() - inner[4:7, 1].sum()) / 3,
        (outer[14:17, 1].sum() - outer[4:7, 1].sum()) / 3,
        outer[10, 0] - outer[0, 0],
        (inner[5, 1] + inner[15, 1] - outer[0, 1] - outer[10, 1]) / 2,  # the corners rise in a smile
        -10 * rows.min(),  # the dark of an open mouth
        10 * math.log(mouth.std() + 0.05) / 3,
        flow[0, middle + 1 : middle + 3, 6:10].mean(),  # the lower lip
        flow[0, middle - 2 : middle, 6:10].mean(),  # the upper lip
        flow[0, 10:, 4:12].mean(),  # the chin
        flow[1, middle - 1 : middle + 2, 10:14].mean() - flow[1, middle - 1 : middle + 2, 2:6].mean(),  # spreading
        flow[1, middle - 1 :, 3:13].mean(),  # sideways, which comes from the head and not from speech
        speed[middle - 1 : middle + 3, 4:12].mean(),
        speed[:2].mean(),  # the nose, as a gauge of the noise
        10 * np.abs(mouth - mouth_before).mean(),
    ]
    return np.array(measures).astype(np.float32)


class MouthMeasures:
    def __init__(self) -> None:
        self._motion = MouthMotion()
        self._before: Float32 | None = None

    def __call__(self, mouth: Mouth, period_s: float) -> Float32:
        patch = mouth.patch / (mouth.patch.mean() + np.float32(0.02))
        before, self._before = patch if self._before is None else self._before, patch
        return measure(patch, before, self._motion(patch, period_s), mouth.outer_lip, mouth.inner_lip)


@kernel
def compressed(speed: float) -> float:
    return math.asinh(speed / KNEE)


@kernel
def follow(measures: Float32, periods_s: Float32, last: Float32, means: Float32, ages_s: Float32) -> Float32:
    """Running means of the measures over each of SPANS_S, whatever the frame rate: (n_frames, N_TRENDS).

    Carried between calls: last (2, N_MEASURES), the measures and their speeds;
    means (n_spans, N_TRACKS + 1, N_MEASURES); and ages_s (1,), the time followed so far.
    """
    out = np.empty((len(measures), N_TRENDS), np.float32)
    for t, now in enumerate(measures):
        speeds = now.copy()
        speeds[:N_POSITIONS] -= last[0, :N_POSITIONS] if ages_s[0] else now[:N_POSITIONS]
        speeds[:N_POSITIONS] *= np.float32(0.04) / periods_s[t]
        ages_s[0] += periods_s[t]
        # Of the positions, only the gap between the lips means the same on every face.
        out[t, 0], n = compressed(0.2 * now[0]), 1
        for k in range(N_MEASURES):
            out[t, n + k] = compressed(speeds[k])
        n += N_MEASURES
        for span, mean in enumerate(means):
            rate = math.expm1(-periods_s[t] / SPANS_S[span]) / math.expm1(-ages_s[0] / SPANS_S[span])
            for k in range(N_MEASURES):
                values = (speeds[k], abs(speeds[k]), abs(speeds[k] - last[1, k]), now[k])
                for track in range(N_TRACKS + 1):
                    mean[track, k] += rate * (values[track] - mean[track, k])
                for track in range(N_TRACKS):
                    out[t, n + track] = compressed(mean[track, k])
                n += N_TRACKS
                if k < N_POSITIONS:
                    out[t, n], n = compressed(0.2 * (now[k] - mean[N_TRACKS, k])), n + 1
        last[0], last[1] = now, speeds
    return out


class Trends:
    def __init__(self) -> None:
        self._last = np.zeros((2, N_MEASURES), np.float32)
        self._means = np.zeros((len(SPANS_S), N_TRACKS + 1, N_MEASURES), np.float32)
        self._ages_s = np.zeros(1, np.float32)

    def __call__(self, measures: Float32, periods_s: Float32) -> Float32:
        return follow(measures, periods_s, self._last, self._means, self._ages_s)
