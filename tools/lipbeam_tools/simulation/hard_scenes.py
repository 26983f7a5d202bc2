"""Scenes that chance seldom brings about, and that a post-filter gets wrong until it has met many."""

import numpy as np
from scipy import ndimage

from lipbeam.audio.stft import BLOCK
from lipbeam.kernel import Float64
from lipbeam_tools.simulation.random_scene import VLOG_MANNERS, SceneMaker
from lipbeam_tools.simulation.room import at_level

LISTENERS_MANNERS = {(6.0, 10.0): 0.4, (3, 5): 0.4, (1.5, 3): 0.2}
LISTENERS_COMPANY = {(1, False): (0.3, 0.7), (0, True): (0.17, 0.05), (1, True): (0.15, 0.15), (2, False): (0.38, 0.1)}
NOISE_ALONE = {(0, True): (1.0, 1.0)}


class ListenerSceneMaker(SceneMaker):
    """Someone mostly listens, amid more than a beam can shut out."""

    manners, company, echo_share = LISTENERS_MANNERS, LISTENERS_COMPANY, 0.3


def abruptness(sound: Float64) -> float:
    """The share of its energy that stands out from the fifth of a second around it."""
    powers = sound.reshape(-1, BLOCK).var(1) + 1e-20
    return float(np.maximum(powers - 2 * ndimage.median_filter(powers, 21), 0).sum() / powers.sum())


class ClatterSceneMaker(SceneMaker):
    """Someone talks through typing, dishes or the like, each stroke of which might be the start of a word."""

    manners, company, echo_share = VLOG_MANNERS, NOISE_ALONE, 0.0

    def noise(self) -> Float64:
        """From a few places near enough that the room does not smear it."""
        dry = max((self.dry_noise() for _ in range(self.rng.integers(1, 9))), key=abruptness)
        places = [(self.elsewhere(), self.rng.uniform(0.25, 1.2)) for _ in range(self.rng.integers(1, 5))]
        near = np.sum([self.placed(np.roll(dry, self.rng.integers(len(dry))), [place]) for place in places], 0)
        return at_level(near, 0) + at_level(super().noise(), self.rng.uniform(-40, 0))
