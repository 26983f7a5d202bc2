"""Cues for a voice that has no video, with the faults of real ones."""

import numpy as np
from scipy import ndimage, signal
from scipy.special import expit

from lipbeam.audio.stft import RATE
from lipbeam.kernel import Bool, Float64
from lipbeam.messages import Cues, FaceCue
from lipbeam_tools.simulation.sounds import turns

STEP = RATE // 100
VOICE_BAND = signal.butter(2, (400, 3500), "bandpass", fs=RATE, output="sos")


def voice_loudness(dry: Float64) -> Float64:
    """Every 10 ms, the part of a voice that the mouth's opening follows."""
    band = signal.sosfilt(VOICE_BAND, dry[: len(dry) // STEP * STEP])
    return ndimage.gaussian_filter1d((band.reshape(-1, STEP) ** 2).mean(1) ** 0.25, 3.5)


def wander(n_steps: int, smoothness: float, rng: np.random.Generator) -> Float64:
    noise = ndimage.gaussian_filter1d(rng.standard_normal(n_steps), smoothness)
    return noise / noise.std()


def stand_in_cues(
    dry: Float64, speaking: Bool, in_view: Bool, bearing_deg: float | None, rng: np.random.Generator
) -> list[Cues]:
    """Lips that follow the voice loosely, move when it is silent, and now and then are covered while it is not."""
    n_steps = len(dry) // STEP
    # Lips get ready before the voice starts, and people grimace.
    moving = ndimage.maximum_filter1d(speaking[::STEP], 2 * (lead := rng.integers(1, 14)) + 1, origin=-(lead // 2))
    grimacing = turns(len(dry), 0.7, 3 * 10 ** rng.uniform(0, 1.3), rng)[::STEP]
    covered = turns(len(dry), 1.5, 12, rng)[::STEP] & (rng.random() < 0.15)

    loudness = voice_loudness(dry)
    loudness /= loudness[moving].std() + 1e-6 if moving.any() else 1
    unrelated = (
        rng.uniform(0.7, 2.2) * wander(n_steps, 3.5, rng) * ndimage.uniform_filter1d(1.0 * (moving | grimacing), 15)
    )
    opening = (loudness + unrelated) * ~covered
    opening *= rng.uniform(0.012, 0.04) / (opening[moving].std() + 1e-6 if moving.any() else 2)
    opening += 0.25 + rng.uniform(0.001, 0.005) * wander(n_steps, 2, rng) + 0.01 * wander(n_steps, 100, rng)

    truth = 2 * np.maximum(moving & ~covered, rng.uniform(0.3, 1) * grimacing) - 1
    memory = rng.uniform(0.8, 0.93)
    sluggish = signal.lfilter([1 - memory], [1, -memory], truth)
    doubt = wander(n_steps, 4, rng) * 0.5 + wander(n_steps, 20, rng)
    speech = expit(rng.uniform(2, 5) * sluggish + rng.uniform(0.6, 1.7) * doubt + rng.normal(0, 0.9))

    early_s = rng.normal(0.03, 0.035) if rng.random() < 0.9 else rng.uniform(-0.2, 0.2)
    cues = []
    for time_s in np.arange(0, len(dry) / RATE, 1 / rng.choice([15, 25, 25, 25, 30])):
        step = min(max(round((time_s + early_s) * 100), 0), n_steps - 1)
        faces = (FaceCue(0, speech[step], opening[step], bearing_deg),) if in_view[round(time_s * RATE)] else ()
        cues.append(Cues(float(time_s), faces))
    return cues
