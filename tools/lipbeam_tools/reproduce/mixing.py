"""Mix two sources through known filters, and judge a demixing by those filters."""

from pathlib import Path

import numpy as np

from lipbeam.kernel import Complex128, Float32, Float64
from lipbeam.papers.methods import Mixture
from lipbeam_tools.metrics import decibels, energy
from lipbeam_tools.simulation.room import at_level, heard
from lipbeam_tools.simulation.sounds import read_mono


def other_voice(voices: list[Path], n_samples: int, rng: np.random.Generator) -> Float32:
    chosen = rng.choice(len(voices), 5)
    return np.resize(
        np.concatenate([at_level(read_mono(voices[n]).astype(float), 0) for n in chosen]), n_samples
    ).astype(np.float32)


class Experiment:
    """A mixture, and its two parts: the talker, and all the rest."""

    def __init__(
        self, sources: list[Float32], responses: list[Float64], frame: int, noise: Float64 | float = 0
    ) -> None:
        talker, other = (heard(*pair) for pair in zip(sources, responses, strict=True))
        self.talker, self.rest, self.mixture = (
            Mixture(sound.T.astype(np.float32), frame) for sound in (talker, other + noise, talker + other + noise)
        )

    @property
    def input_sir(self) -> float:
        return decibels(energy(self.talker.microphones), energy(self.rest.microphones))

    def sirs(self, demixing: Complex128) -> Float64:
        """Of both outputs, in dB. Noise counts as interference."""
        parts = zip(self.talker.outputs(demixing), self.rest.outputs(demixing), strict=True)
        return np.array([decibels(energy(talker), energy(rest)) for talker, rest in parts])
