"""How well each output of the separator fits a face: three log-likelihood ratios, "theirs" against "not"."""

import math

import numpy as np
from scipy import fft, ndimage

from lipbeam.audio.stft import RATE, hann
from lipbeam.geometry import Geometry
from lipbeam.kernel import Complex64, Float32, Float64, kernel
from lipbeam.separation.history import FRAME, FREQUENCIES_HZ, HOP, History
from lipbeam.separation.passes import planes, separate

STEP = 512  # samples for each point of an envelope or a lip track: 32 ms
STEP_S = STEP / RATE
VOICE_HZ = (400, 3500)  # the band that follows the mouth's opening
VOICE_BINS = slice(*(hz * FRAME // RATE for hz in VOICE_HZ))
N_ENVELOPE_SAMPLES = 2048
MIDDLE = slice(N_ENVELOPE_SAMPLES // 4, 3 * N_ENVELOPE_SAMPLES // 4)
UNWINDOW = hann(N_ENVELOPE_SAMPLES)[MIDDLE] ** -2

SYLLABLE_STEPS = 15  # synchrony is judged on what changes faster than this
# Sound trails the lips by 0 to 80 ms on a device. In people's files it may be 250 ms off, either way.
LAGS = np.arange(-8, 11)
LAG_PRIOR = np.exp(-0.5 * ((LAGS * STEP_S - 0.04) / 0.05) ** 2) + 0.03
# For each cue: the correlation that a talker's own voice shows, and how many independent looks a second gives.
SYNCHRONY, SYNCHRONY_LOOKS = 0.3, 12.0
SILENCE, SILENCE_LOOKS = 0.3, 2.0
PRESENCE_STEPS = 31  # a second: a shorter gap is part of speaking
PRESENT = 0.25  # of an output's largest share of the sound: more forgives a listener sooner, and a neighbour too

AIM_ERROR_DEG = 8.0  # of a camera set up by eye
BEARINGS_DEG = np.arange(-90.0, 91.0, 3.0)
BEARING_SHARPNESS = 30.0
MAX_BEARING_EVIDENCE = 4.0  # so that the lips can overrule a wrong geometry
BEARING_BINS = slice(300 * FRAME // RATE, 6000 * FRAME // RATE, 4)


@kernel
def voice_spectra(spectra: Float32, rows: np.ndarray, talker: Complex64, first: int, last: int) -> Complex64:
    """(2, n_rows, N_ENVELOPE_SAMPLES): bins first to last of both outputs, padded with zeros."""
    out = np.zeros((2, len(rows), N_ENVELOPE_SAMPLES), np.complex64)
    outputs, talker_planes = np.empty(spectra.shape[1:], np.float32), planes(talker)
    for n, row in enumerate(rows):
        separate(spectra[row], talker_planes, outputs)
        for k in range(2):
            for f in range(first, last):
                out[k, n, f - first] = complex(outputs[2 * k, f], outputs[2 * k + 1, f])
    return out


def envelopes(history: History, talker: Complex64) -> tuple[Float32, int]:
    """Both outputs' power at each STEP, as (2, n_steps), and the number of the first step.

    They are made anew with the newest filter, so an early mix-up leaves no trace in the evidence.
    """
    numbers = history.numbers
    rows = np.argsort(numbers)[::-2][::-1].copy()  # the middle halves of alternate frames join end to end
    voices = voice_spectra(history.spectra, rows, talker, VOICE_BINS.start, VOICE_BINS.stop)
    analytic = fft.ifft(voices, overwrite_x=True)[:, :, MIDDLE]
    power = (analytic.real**2 + analytic.imag**2) * UNWINDOW
    first_sample = (numbers[rows[0]] + 1) * HOP - 3 * FRAME // 4
    return power.reshape(2, -1, STEP * N_ENVELOPE_SAMPLES // FRAME).mean(2), first_sample // STEP


@kernel
def lagged_evidence(sound: Float64, lips: Float64, weights: Float64, lags: np.ndarray, correlation: float) -> Float64:
    """For each lag, the log-likelihood ratio of `correlation` against none. `lips` is NaN where unseen.

    `weights` say how many independent looks each point is worth.
    """
    out = np.zeros(len(lags))
    for n, lag in enumerate(lags):
        total = x = y = xx = yy = xy = 0.0
        for t in range(max(lag, 0), len(sound) + min(lag, 0)):
            if not math.isnan(lips[t - lag]):
                weight, heard, seen = weights[t], sound[t], lips[t - lag]
                total += weight
                x, y = x + weight * heard, y + weight * seen
                xx, yy, xy = xx + weight * heard**2, yy + weight * seen**2, xy + weight * heard * seen
        spread = (total * xx - x * x) * (total * yy - y * y)
        found = (total * xy - x * y) / math.sqrt(spread) if spread > 1e-12 else 0.0
        out[n] = total * correlation * (found - correlation / 2)
    return out


def fast_part(track: Float64) -> Float64:
    seen = ~np.isnan(track)
    totals = ndimage.uniform_filter1d(np.where(seen, track, 0), SYLLABLE_STEPS)
    return track - totals / np.maximum(ndimage.uniform_filter1d(seen.astype(float), SYLLABLE_STEPS), 1e-6)


def loudness(power: Float32) -> Float64:
    return (power.astype(float) / (power.mean() + 1e-20)) ** 0.25


def fading_weights(n_steps: int, fade_s: float) -> Float64:
    """How many seconds each of the last steps counts for."""
    return STEP_S * np.exp(np.arange(1 - n_steps, 1) * STEP_S / fade_s)


def presence(powers: Float32) -> Float32:
    """(2, n_steps): from 0 where an output's source has been silent for a while, to 1 where it sounds."""
    smooth = ndimage.uniform_filter1d(powers, SYLLABLE_STEPS)
    nearby = ndimage.maximum_filter1d(smooth / (smooth.sum(0) + smooth.mean() + 1e-20), PRESENCE_STEPS)
    return np.clip(nearby / (PRESENT * nearby.max(1, keepdims=True) + 1e-20), 0, 1) ** 2


def synchrony_evidence(power: Float32, opening: Float64, weights: Float64) -> float:
    """The talker's voice swells as their mouth opens."""
    by_lag = lagged_evidence(fast_part(loudness(power)), fast_part(opening), SYNCHRONY_LOOKS * weights, LAGS, SYNCHRONY)
    return float(np.logaddexp.reduce(by_lag + np.log(LAG_PRIOR / LAG_PRIOR.sum())))


def silence_evidence(power: Float32, speech: Float64, weights: Float64) -> float:
    """The talker's voice is quiet while their lips are still. A face that never pauses says nothing here."""
    seen = speech[~np.isnan(speech)]
    contrast = min(4 * float(seen.var()), 1.0) if len(seen) else 0.0
    looks = contrast * SILENCE_LOOKS * weights
    slow = ndimage.uniform_filter1d(loudness(power), SYLLABLE_STEPS // 2)
    return float(lagged_evidence(slow, speech, looks, np.array([-2]), SILENCE)[0])


def unison(powers: Float32, weights: Float64) -> float:
    """The correlation of the two outputs' loudness: near 1 if one is only what leaks from the other."""
    covariance = np.cov(loudness(powers[0]), loudness(powers[1]), aweights=weights + 1e-12, ddof=0)
    return float(covariance[0, 1] / math.sqrt(covariance[0, 0] * covariance[1, 1] + 1e-12))


class Compass:
    """The talker's voice comes from where their face is."""

    def __init__(self, geometry: Geometry) -> None:
        leads_s = [geometry.lead_s(bearing) for bearing in BEARINGS_DEG]
        phases = 2 * np.pi * np.outer(leads_s, FREQUENCIES_HZ[BEARING_BINS])
        self._steering = np.exp(1j * phases).astype(np.complex64)

    def evidence(self, covariance: Float32, bearing_deg: float) -> float:
        """`covariance` is one source's, with a mean diagonal of 1."""
        cross = covariance[2, BEARING_BINS] + 1j * covariance[3, BEARING_BINS]
        match = (self._steering @ cross).real / len(cross)
        likelihood = np.exp(BEARING_SHARPNESS * (match - match.max()))
        folded_deg = math.degrees(math.asin(math.sin(math.radians(bearing_deg))))  # behind sounds like in front
        near = np.exp(-0.5 * ((BEARINGS_DEG - folded_deg) / AIM_ERROR_DEG) ** 2)
        ratio = (likelihood @ near / near.sum()) / likelihood.mean()
        return math.log(ratio + math.exp(-MAX_BEARING_EVIDENCE))


def distance(first: Float32, second: Float32) -> float:
    """Between two sources' normalised covariances: near 0 for one place, and about 1 for two."""
    return float(((first[:, VOICE_BINS] - second[:, VOICE_BINS]) ** 2).sum(0).mean())
