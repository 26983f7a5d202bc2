"""Draw varied voices and noises from folders of recordings."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import soxr
from scipy import fft, signal

from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Bool, Float32, Float64
from lipbeam.media.sound import SoundFile
from lipbeam_tools.training.labels import inside, speech_by_level

SUFFIXES = {".wav", ".flac", ".opus", ".ogg", ".mp3", ".m4a"}
EDGE = np.hanning(161) / 80
HALL_SHARE = 0.2  # of voices


def sound_files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise LipbeamError(f"{folder} has no sound files ({', '.join(sorted(SUFFIXES))}).")
    return paths


@lru_cache(maxsize=1000)
def read_mono(path: Path) -> Float32:
    return SoundFile(path).read(RATE)[: 120 * RATE].mean(1)


def coloured(sound: np.ndarray, rng: np.random.Generator) -> Float64:
    """Through a random microphone: a few broad peaks and dips, and sometimes a narrow band."""
    octaves = np.log2(np.fft.rfftfreq(len(sound), 1 / RATE) / 1000 + 1e-3)
    gains_db = np.interp(octaves, np.arange(-4, 4), rng.normal(0, 3.5, 8)) + rng.normal(0, 1.2) * octaves.clip(-3)
    gains_db -= 18 * np.maximum(rng.uniform(-4.5, -2.8) - octaves, 0)
    if rng.random() < 0.2:
        gains_db -= 60 * np.maximum(octaves - rng.uniform(1.7, 2.9), 0)
    return fft.irfft(fft.rfft(sound) * 10 ** (gains_db / 20), len(sound))


def excerpt(paths: list[Path], n_samples: int, rng: np.random.Generator) -> Float64:
    """From a random place in a random file, a little faster or slower, looped if need be."""
    # The longer of two, or a network would meet the short files so often that it learnt them by heart.
    path = max((paths[n] for n in rng.integers(len(paths), size=2)), key=lambda path: path.stat().st_size)
    sound = soxr.resample(read_mono(path), RATE, RATE * rng.uniform(0.85, 1.15), "LQ")
    return coloured(np.resize(np.roll(sound, rng.integers(len(sound))), n_samples), rng)


def in_hall(sound: Float64, rng: np.random.Generator) -> Float64:
    """With a longer ring than a small room gives it. Or a network would take a voice in a hall for babble."""
    decay = np.logspace(0, -3, round(rng.uniform(0.3, 1.2) * RATE))
    response = decay * coloured(rng.standard_normal(len(decay)), rng)
    response *= 10 ** (rng.uniform(-12, 3) / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.oaconvolve(sound, response)[: len(sound)]


def turns(n_samples: int, talk_s: float, pause_s: float, rng: np.random.Generator) -> Bool:
    """When someone has the floor, given the usual lengths of their turns and pauses."""
    flags, position, talking = (
        np.zeros(n_samples, bool),
        0,
        rng.random() < max(talk_s / (talk_s + pause_s), 0.3),
    )
    while position < n_samples:
        length = round((talk_s if talking else pause_s) * rng.lognormal(0, 0.5) * RATE)
        flags[position : position + length] = talking
        position, talking = position + length, not talking
    return flags


def voice(paths: list[Path], floor: Bool, rng: np.random.Generator) -> tuple[Float64, Bool]:
    """A voice of unit level that keeps to its turns, and where it really speaks."""
    sound = excerpt(paths, len(floor), rng)
    if rng.random() < HALL_SHARE:
        sound = in_hall(sound, rng)
    sound /= sound.std() + 1e-9
    intervals = speech_by_level(sound.astype(np.float32)) or [(0, np.inf)]
    speaking = floor & inside(intervals, np.arange(0, len(floor), 160) / RATE).repeat(160)[: len(floor)]
    near_speech = signal.oaconvolve(speaking, np.ones(RATE // 5), "same") > 0.5
    return sound * signal.oaconvolve(floor & near_speech, EDGE, "same"), speaking
