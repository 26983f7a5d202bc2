"""From folders of voices and noises to the filter that says who is speaking."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from lipbeam.media.output import whole_or_nothing
from lipbeam.model_file import write_parts
from lipbeam.speaking.filter import SpeakingFilter
from lipbeam_tools.simulation.sources import Sources, simulate_all
from lipbeam_tools.speaking.fit import TrainableFilter, fit_filter
from lipbeam_tools.speaking.lessons import Lesson, lessons_from

# Scenes and steps. The filter steers what it will see next, so each round is taught on what the last one led to.
ROUNDS = ((40, 200), (140, 400), (420, 1800))
MIN_SCENES = 3  # a scene with one microphone teaches nothing
SEEDS_PER_ROUND = 10_000  # which keeps these scenes apart from the post-filter's


def train_speaking(sources: Sources, out: Path, effort: float = 1) -> None:
    """`effort` scales both the number of scenes and the number of steps."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    trainable = TrainableFilter()
    model: SpeakingFilter | None = None
    kept: list[Lesson] = []
    with whole_or_nothing(out) as unfinished:
        for number, (n_scenes, n_steps) in enumerate(ROUNDS, 1):
            seeds = number * SEEDS_PER_ROUND + np.arange(max(round(effort * n_scenes), MIN_SCENES))
            scenes = simulate_all([partial(lessons_from, sources, int(seed), model) for seed in seeds])
            lessons = kept + [lesson for scene in scenes for lesson in scene]
            # What was seen while the truth steered is too easy to keep.
            kept = lessons if model else []
            fit_filter(trainable, lessons, round(effort * n_steps) or 1)
            model = trainable.arrays()
        write_parts(model, unfinished)
