"""Feed training examples to a recurrent network: several lanes, each running through one scene after another."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER
from lipbeam.audio.postfilter_inputs import CONTEXT_SCALES, LEAD, N_FEATURES, STFT, NetworkInputs
from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam.kernel import Bool, Complex64, Float32
from lipbeam_tools.postfilter.doubts import add_doubts, is_alone

CHUNK_FRAMES = 100  # gradients reach back one second; the state is carried further
FORGET_SHARE = 0.7  # of scenes that start from a fresh state; the rest teach the network to run for hours
MIDWAY_SHARE = 0.25  # of those, that start partway, as when the audio process starts again beside an old estimator
TILT_SHARE = 0.4  # of scenes with more treble or more bass: audiobooks have weaker sibilants than people in rooms
BUMPS_DB = 2.5
MAX_SPEED = 1.18  # a network that meets a scene again at the same speed learns it by heart
SAMPLE_HOP = 8 * BLOCK  # between the frames that a scene's level is measured on


class Chunk(NamedTuple):
    context: Float32  # (CHUNK_FRAMES, N_CONTEXT), squashed
    spectra: Complex64  # (CHUNK_FRAMES, N_SIGNALS + 1, N_BINS), with the wanted sound last
    is_excused: Bool  # (CHUNK_FRAMES,): the decision was to keep a voice that is not wanted
    wanted_power: float  # over the whole scene, per sample; the microphone's is 1
    is_alone: bool
    fresh: bool


def drawn_colour(rng: np.random.Generator) -> Float32:
    """(N_BINS,) gains for a whole scene, so that it never comes twice the same."""
    bins = np.arange(N_BINS)
    bumps = 10 ** (np.interp(np.log2(bins + 1), np.arange(9), rng.normal(0, BUMPS_DB, 9)) / 20)
    tilt = rng.uniform(-0.5, 0.97) * (rng.random() < TILT_SHARE)
    return (bumps * np.abs(1 - tilt * np.exp(1j * np.pi * bins / BLOCK))).astype(np.float32)


def at_speed(sound: np.ndarray, first_frame: int, speed: float) -> Float32:
    """The samples of one chunk, whose frames count at that speed. Faster, voices are higher and the room is smaller."""
    piece = sound[:, round(first_frame * BLOCK * speed) :][:, : round((CHUNK_FRAMES + 2) * BLOCK * speed)]
    return np.array([soxr.resample(row, speed, 1, "QQ")[: (CHUNK_FRAMES + 1) * BLOCK] for row in piece.astype("f")])


def spectra_of(sound: np.ndarray, hop: int = BLOCK) -> Complex64:
    """(n_signals, n_samples) -> (n_frames, n_signals, N_BINS)"""
    frames = np.lib.stride_tricks.sliding_window_view(sound, 2 * BLOCK, axis=1)
    return np.ascontiguousarray(STFT.spectrum(frames[:, ::hop].swapaxes(0, 1)))


class Lanes:
    """Each call of `next` gives a chunk for each lane, and leaves their features in `features`, one after another."""

    def __init__(self, paths: list[Path], n_lanes: int, rng: np.random.Generator) -> None:
        self.features = np.zeros((N_FEATURES, n_lanes * CHUNK_FRAMES, N_BINS), np.float32)
        self._paths, self._rng = paths, rng
        self._lanes = [self._lane(n * CHUNK_FRAMES) for n in range(n_lanes)]

    def __next__(self) -> list[Chunk]:
        return [next(lane) for lane in self._lanes]

    def _lane(self, first_row: int) -> Iterator[Chunk]:
        # The first scene is cut short, so that the lanes do not all start scenes together.
        yield from self._scene(first_row, True, self._rng.random())
        while True:
            yield from self._scene(first_row, self._rng.random() < FORGET_SHARE, 1)

    def _scene(self, first_row: int, fresh: bool, share: float) -> Iterator[Chunk]:
        with np.load(self._paths[self._rng.integers(len(self._paths))]) as example:
            sound, contexts, is_excused = example["sound"], example["contexts"], example["is_excused"]
        alone, speed = is_alone(sound, contexts), MAX_SPEED ** self._rng.uniform(-1, 1)
        add_doubts(sound, contexts, alone, self._rng)
        contexts[:, LEAD] /= speed
        sound = np.pad(sound, ((0, 0), (BLOCK + int(self._rng.integers(BLOCK)), BLOCK)))  # the frames fall anew
        colour, inputs = drawn_colour(self._rng), NetworkInputs()
        sample = colour * spectra_of(sound, SAMPLE_HOP)
        heard, wanted = (sample[:, TALKER] + sample[:, REMAINDER]).var(), sample[:, N_SIGNALS].var()
        colour *= np.sqrt(BLOCK / heard)
        first = int(self._rng.integers(len(contexts) // 2)) * (fresh and self._rng.random() < MIDWAY_SHARE)
        for start in range(first, int(share * len(contexts) / speed) - CHUNK_FRAMES + 1, CHUNK_FRAMES):
            span = (speed * np.arange(start, start + CHUNK_FRAMES)).astype(int)
            spectra = colour * spectra_of(at_speed(sound, start, speed))
            inputs(spectra, contexts[span], self.features, first_row)
            context = np.tanh(contexts[span] / CONTEXT_SCALES)
            yield Chunk(context, spectra, is_excused[span], float(wanted / heard), alone, fresh and start == first)
