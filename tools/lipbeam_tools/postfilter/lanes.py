"""Feed training examples to a recurrent network: several lanes, each running through one scene after another."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER
from lipbeam.audio.postfilter_inputs import CONTEXT_INPUTS, N_FEATURES, STFT, NetworkInputs
from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam.kernel import Float32
from lipbeam_tools.simulation.stand_in import wander

SPEECH, FACE_SEEN = map(list(CONTEXT_INPUTS).index, ("speech", "face_seen"))
CHUNK_FRAMES = 100  # gradients reach back one second; the state is carried further
FORGET_SHARE = 0.7  # of scenes that start from a fresh state; the rest teach the network to run for hours


class Chunk(NamedTuple):
    features: Float32  # (N_BINS, CHUNK_FRAMES, N_FEATURES)
    context: Float32  # (CHUNK_FRAMES, N_CONTEXT)
    spectra: Float32  # (6, N_BINS, CHUNK_FRAMES): real and imaginary of talker, remainder and wanted
    wanted_power: float  # over the whole scene, per sample; the microphone's is 1
    fresh: bool


def misread(speech: Float32, rng: np.random.Generator) -> Float32:
    """The speech probability with new faults. Real detectors miss whole syllables, and some people mumble."""
    odds = logit(speech.clip(1e-3, 1 - 1e-3)) * rng.uniform(0.7, 1.3) + rng.normal(0.4, 0.8)
    for sign, chance in ((-1, 0.7), (1, 0.4)):
        if rng.random() < chance:
            spells = wander(len(speech), rng.uniform(10, 35), rng) - rng.uniform(0.5, 1.6)
            odds += (3 * spells).clip(0, 1) * (sign * rng.uniform(2, 4.5) - odds)
    if rng.random() < 0.15:
        odds = np.minimum(odds, rng.uniform(-1, 1) + 1.5 * wander(len(speech), 20, rng))
    return expit(odds)


def tilted(sound: Float32, rng: np.random.Generator) -> Float32:
    """The whole scene with more treble or more bass. Audiobooks have weaker sibilants than people in rooms."""
    sound[:, 1:] -= np.float32(rng.uniform(-0.5, 0.97)) * sound[:, :-1]
    return sound / (sound[TALKER] + sound[REMAINDER]).std()


def scene_chunks(path: Path, fresh: bool, tilt_share: float, rng: np.random.Generator) -> Iterator[Chunk]:
    with np.load(path) as example:
        sound, contexts = example["sound"].astype(np.float32), example["contexts"]
    if tilt_share and rng.random() < tilt_share:
        sound = tilted(sound, rng)
    speech, seen = contexts[:, SPEECH], contexts[:, FACE_SEEN] > 0
    speech[seen] = misread(speech, rng)[seen]
    wanted_power = float(sound[N_SIGNALS].var())
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, ((0, 0), (BLOCK, 0))), 2 * BLOCK, axis=1)
    frames = frames[:, ::BLOCK].swapaxes(0, 1)
    inputs = NetworkInputs()
    for start in range(0, len(contexts) - CHUNK_FRAMES + 1, CHUNK_FRAMES):
        span = slice(start, start + CHUNK_FRAMES)
        spectra = STFT.spectrum(frames[span])
        features, context = np.empty((N_BINS, CHUNK_FRAMES, N_FEATURES), np.float32), contexts[span]
        inputs(np.ascontiguousarray(spectra[:, :N_SIGNALS]), context, features)
        parts = [
            part.T for row in (TALKER, REMAINDER, N_SIGNALS) for part in (spectra[:, row].real, spectra[:, row].imag)
        ]
        yield Chunk(features, context, np.array(parts), wanted_power, fresh and start == 0)


def lane(paths: list[Path], tilt_share: float, seed: int) -> Iterator[Chunk]:
    rng = np.random.default_rng(seed)
    first = list(scene_chunks(paths[rng.integers(len(paths))], True, tilt_share, rng))
    yield from first[: rng.integers(len(first))]  # so that the lanes do not all start scenes together
    while True:
        yield from scene_chunks(paths[rng.integers(len(paths))], rng.random() < FORGET_SHARE, tilt_share, rng)
