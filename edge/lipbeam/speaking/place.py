"""Where a voice comes from: a remembered place, a face's bearing, and how well a sound fits either."""

import math
from dataclasses import dataclass

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32, kernel
from lipbeam.separation.history import FRAME, FREQUENCIES_HZ
from lipbeam.speaking.envelopes import VOICE_BINS

AIM_ERROR_DEG = 8.0  # of a camera set up by eye
AHEAD_DEG = 15.0  # as USUAL_PAIR hears it, which is about 25 degrees for a pair of 6 cm
BEARINGS_DEG = np.arange(-90.0, 91.0, 3.0)
BEARING_BINS = slice(300 * FRAME // RATE, 6000 * FRAME // RATE, 4)
USUAL_PAIR = Geometry(0.1, 60)  # with no geometry, the widest spacing that is searched
PLACE_BINS = (100, 2100)  # 200 Hz to 4 kHz
DECOY_BINS = 37  # so far along the spectrum, a place has the same direction but other echoes


@dataclass(frozen=True)
class Place:
    """The way that a room's echoes fall on the microphones tells two seats apart even at one bearing."""

    covariance: Float32  # (4, N_LONG_BINS), with a mean diagonal of 1
    position: float  # of the face in the picture


def distance(first: Float32, second: Float32) -> float:
    """The log of how far two sources' covariances are apart: about 0 for two places, and far below for one."""
    return math.log(float(((first[:, VOICE_BINS] - second[:, VOICE_BINS]) ** 2).sum(0).mean()) + 1e-4)


def diffuseness(covariance: Float32) -> float:
    """The log of the determinant: 0 for sound from all sides, and far below for a point."""
    first, second, real, imaginary = covariance[:, VOICE_BINS]
    return math.log(max(float((first * second - real**2 - imaginary**2).mean()), 0) + 1e-4)


@kernel
def stray_share(frame: Float32, sources: Float32, shift: int) -> tuple[float, float]:
    """The log of the share of one frame that a null leaves, x^H adj(C) x / 2 x^H x, over loud bins; and its loudness.

    sources: (n_sources, 4, N_LONG_BINS). Each bin takes the null that suits it best.
    """
    total = loudness = np.float32(1e-20)
    for f in range(*PLACE_BINS):
        a, b, c, d, g = frame[0, f], frame[1, f], frame[2, f], frame[3, f], f + shift
        first, second = a * a + b * b, c * c + d * d
        stray = first + second
        for k in range(len(sources)):
            cross = sources[k, 2, g] * (a * c + b * d) + sources[k, 3, g] * (b * c - a * d)
            stray = min(stray, (sources[k, 1, g] * first + sources[k, 0, g] * second) / 2 - cross)
        weight = np.sqrt(first + second)
        total += weight * math.log(max(stray, 0) / (first + second + 1e-30) + 0.01)
        loudness += weight
    return float(total / loudness), float(loudness)


def frame_fit(frame: Float32, place: Place, others: Float32) -> tuple[float, float, float]:
    """How well one frame fits the place: at all, against a decoy, and against the `others`' covariance."""
    own, decoy, rest = (
        stray_share(frame, np.ascontiguousarray(source[None]), shift)[0]
        for source, shift in ((place.covariance, 0), (place.covariance, DECOY_BINS), (others, 0))
    )
    return -own / 3, 2 * (decoy - own), rest - own


class Compass:
    """The talker's voice comes from where their face is."""

    def __init__(self, geometry: Geometry | None) -> None:
        self._leads_s = [(geometry or USUAL_PAIR).lead_s(bearing) for bearing in BEARINGS_DEG]
        phases = 2 * np.pi * np.outer(self._leads_s, FREQUENCIES_HZ[BEARING_BINS])
        self._steering = np.exp(1j * phases).astype(np.complex64)

    def fit(self, covariance: Float32, bearing_deg: float | None) -> tuple[float, float, float]:
        """The log-likelihood ratio that a source lies at this bearing, how plainly it has any, and its lead there.

        With no bearing it is that the source lies ahead, where people put themselves more often than their neighbours.
        """
        cross = covariance[2, BEARING_BINS] + 1j * covariance[3, BEARING_BINS]
        match = (self._steering @ cross).real / len(cross)
        likelihood = np.exp(30 * (match - match.max()))
        folded_deg = math.degrees(math.asin(math.sin(math.radians(bearing_deg or 0))))  # behind sounds like in front
        near = np.exp(-0.5 * ((BEARINGS_DEG - folded_deg) / (AHEAD_DEG if bearing_deg is None else AIM_ERROR_DEG)) ** 2)
        log_ratio = math.log((likelihood @ near / near.sum()) / likelihood.mean() + 0.005)
        return log_ratio, float(match.max()), self._leads_s[match.argmax()]
