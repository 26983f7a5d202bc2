"""From folders of voices and noises to the filter that says who is speaking."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from joblib import Memory

import lipbeam
from lipbeam.media.output import whole_or_nothing
from lipbeam.model_file import write_parts
from lipbeam.shipped import SHIPPED_MODEL
from lipbeam.speaking.filter import SpeakingFilter
from lipbeam_tools.simulation.sources import Sources, simulate_all
from lipbeam_tools.speaking.fit import TrainableFilter, fit_filter
from lipbeam_tools.speaking.lessons import Lesson, lessons_from

# Scenes and steps. The filter steers what it will see next, so each round is taught on what the last one led to.
ROUNDS = ((40, 200), (160, 500), (800, 3000), (380, 3000))
RIVAL_ROUND = 4  # without it, a lively listener beside the talker is given the neighbour's voice
MIN_SCENES = 3  # a scene with one microphone teaches nothing
SEEDS_PER_ROUND = 10_000  # which keeps these scenes apart from the post-filter's
HERE = Path(__file__).parent


def train_speaking(sources: Sources, out: Path, cache: Path, effort: float = 1) -> None:
    """`effort` scales both the number of scenes and the number of steps."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    # Lessons are kept for as long as nothing that made them changes, so an interrupted run resumes.
    makers = [*Path(lipbeam.__file__).parent.rglob("*.py"), HERE / "lessons.py", HERE / "truth.py", SHIPPED_MODEL]
    remembered = Memory(cache / f"lessons-{sources.key(code=makers)}", verbose=0).cache(
        lessons_from, ignore=["sources"]
    )
    trainable = TrainableFilter()
    model: SpeakingFilter | None = None
    kept: list[Lesson] = []
    with whole_or_nothing(out) as unfinished:
        for number, (n_scenes, n_steps) in enumerate(ROUNDS, 1):
            seeds = number * SEEDS_PER_ROUND + np.arange(max(round(effort * n_scenes), MIN_SCENES))
            scenes = simulate_all(
                [partial(remembered, sources, int(seed), model, number == RIVAL_ROUND) for seed in seeds]
            )
            lessons = kept + [lesson for scene in scenes for lesson in scene]
            # What was seen while the truth steered is too easy to keep.
            kept = lessons if model else []
            fit_filter(trainable, lessons, round(effort * n_steps) or 1)
            model = trainable.arrays()
        write_parts(model, unfinished)
