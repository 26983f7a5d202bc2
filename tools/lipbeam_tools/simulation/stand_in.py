"""Cues for a voice that has no video, with the faults of real ones. They tell no more than real lips do."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal
from scipy.special import expit

from lipbeam.audio.stft import RATE
from lipbeam.kernel import Bool, Float64
from lipbeam_tools.simulation.motion import wander
from lipbeam_tools.simulation.sounds import turns

STEP = RATE // 100
VOICE_BAND = signal.butter(2, (400, 3500), "bandpass", fs=RATE, output="sos")


@dataclass(frozen=True)
class LipSigns:
    """What Vision would read from one face, every 10 ms."""

    speech: Float64
    opening: Float64
    readable: Float64


def voice_loudness(dry: Float64) -> Float64:
    """Every 10 ms, the part of a voice that the mouth's opening follows."""
    band = signal.sosfilt(VOICE_BAND, dry[: len(dry) // STEP * STEP])
    return ndimage.gaussian_filter1d((band.reshape(-1, STEP) ** 2).mean(1) ** 0.25, 3.5)


def trailing(values: np.ndarray, memory: float) -> Float64:
    return signal.lfilter([1 - memory], [1, -memory], values)


def fidgeting(n_samples: int, rng: np.random.Generator) -> Bool:
    """When lips move with no voice. Most people smile or swallow now and then, and a few chew or mouth along."""
    if rng.random() < 0.18:
        return turns(n_samples, 6, 1, rng)[::STEP]
    return turns(n_samples, 0.8, 1.5 * 10 ** rng.uniform(0, 1.5), rng)[::STEP]


def stand_in_lips(dry: Float64, speaking: Bool, held: Bool, covered: Bool, rng: np.random.Generator) -> LipSigns:
    """Lips that follow the voice loosely, and move when it is silent.

    While `held` they keep still though they show, as in a laugh or a long note. While `covered` they do not show.
    """
    n_steps = len(dry) // STEP
    shown = ~(held | covered)[::STEP]
    # Lips get ready before the voice starts.
    moving = ndimage.maximum_filter1d(speaking[::STEP], 2 * (lead := rng.integers(0, 14)) + 1, origin=-(lead // 2))
    fidget = fidgeting(len(dry), rng)

    loudness = voice_loudness(dry)
    loudness /= loudness[moving].std() + 1e-6 if moving.any() else 1
    is_active = ndimage.uniform_filter1d(np.maximum(moving, rng.uniform(0.2, 1) * fidget), 15)
    unrelated = 10 ** rng.uniform(0.08, 0.7) * (wander(n_steps, 4, rng) + 0.7 * wander(n_steps, 15, rng))
    opening = (loudness + unrelated * is_active) * shown
    opening *= rng.uniform(0.015, 0.055) / (opening[moving & shown].std() + 1e-6 if (moving & shown).any() else 3)
    opening += 0.25 + 10 ** rng.uniform(-3.5, -2.2) * wander(n_steps, 2, rng) + 0.01 * wander(n_steps, 100, rng)

    # Detectors miss whole syllables, and more of them when people mumble.
    missed = (2 * (wander(n_steps, rng.uniform(8, 25), rng) - rng.uniform(0.5, 2.1))).clip(0, 0.9)
    seen = np.maximum(moving * (1 - missed), fidget * rng.uniform(0.5, 1)) * shown
    still, sure = rng.uniform(-4.5, -1), rng.uniform(4, 6.5) if rng.random() < 0.8 else rng.uniform(0.5, 3.5)
    doubt = rng.uniform(0.2, 1) * (0.5 * wander(n_steps, 4, rng) + wander(n_steps, 20, rng))
    odds = still + (sure - still) * trailing(seen, rng.uniform(0.85, 0.94)) + doubt
    odds += covered[::STEP] * rng.uniform(0, 3) * wander(n_steps, 30, rng)

    # A beard or a turned head makes lips seem to be covered now and then, and a few covers go unnoticed.
    flicker = rng.uniform(0, 2) * wander(n_steps, 9, rng) + (rng.random() < 0.2) * 4 * (wander(n_steps, 60, rng) - 0.5)
    readable = expit(6 - 12 * trailing(covered[::STEP] * (rng.random() < 0.92), 0.9) + flicker)
    return LipSigns(expit(odds), opening, readable)
