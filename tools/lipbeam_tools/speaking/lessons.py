"""Run the real estimator through a random scene, and note what its filter saw and what it should have said."""

from typing import NamedTuple

import numpy as np

from lipbeam.audio.intake import take_in
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.estimator import Estimator
from lipbeam.engine.loop import CUE_DELAY_S
from lipbeam.kernel import Float32
from lipbeam.messages import Beam
from lipbeam.speaking.envelopes import span_rows
from lipbeam.speaking.evidence import Evidence
from lipbeam.speaking.filter import NONE, OWNERS, SPEAKS, Belief, SpeakingFilter
from lipbeam_tools.simulation.random_scene import Scene, SceneMaker
from lipbeam_tools.simulation.sources import Sources
from lipbeam_tools.speaking.truth import Truth

KEPT_EVERY = 3  # judgements that follow one another are nearly the same lesson


class Lesson(NamedTuple):
    spans: np.ndarray  # as in Evidence, in half precision
    whole: Float32
    speaks: Float32  # (n_spans,)
    owners: Float32  # (4,), at the last span
    changed: bool


class Pupil(Estimator):
    """It is steered by `model`, or with none by the truth."""

    def __init__(self, scene: Scene, truth: Truth, model: SpeakingFilter | None, rng: np.random.Generator) -> None:
        super().__init__(scene.geometry, judge=self._noted)
        self.lessons: list[Lesson] = []
        self._truth, self._model, self._rng, self._number = truth, model, rng, 0

    def attend(self, number: int) -> Beam | None:
        self._number = number
        return super().attend(number)

    def fit(self, number: int, n_steps: int) -> None:
        """Nobody listens to its beams."""

    def _noted(self, evidence: Evidence) -> Belief:
        history, seat = self.history, self._number
        newest, is_asked_again = history.n_added - 1, evidence.whole[0, -1]
        if self._model and is_asked_again:
            return self._model(evidence)
        speaks = self._truth.speaks(seat, history.numbers[span_rows(history)])
        owners = self._truth.owners(seat, newest, self.seats[seat].separator.talker)
        changed = self._truth.changed(history)
        if not is_asked_again and (changed or self._rng.integers(KEPT_EVERY) == 0):
            spans, whole = evidence.spans.astype(np.float16), evidence.whole
            self.lessons.append(Lesson(spans, whole, speaks.astype(np.float32), owners.astype(np.float32), changed))
        if self._model:
            return self._model(evidence)
        states = owners[OWNERS] * np.where(SPEAKS, speaks[:, None], 1 - speaks[:, None] * (OWNERS != NONE))
        return Belief(states, float(changed))


def lessons_from(sources: Sources, seed: int, model: SpeakingFilter | None, has_rival: bool) -> list[Lesson]:
    maker = SceneMaker(sources, seed, has_rival)
    scene = maker.scene()
    heard, is_trusted = take_in(scene.microphones.T, scene.far_end.astype(np.float32), {})
    pupil, cues = Pupil(scene, Truth(scene, heard.T), model, maker.rng), scene.cues[::-1]
    for n, block in enumerate(np.split(heard * is_trusted, heard.shape[1] // BLOCK, axis=1), 1):
        while cues and cues[-1].time_s <= n * BLOCK / RATE - CUE_DELAY_S:
            pupil.see(cues.pop())
        pupil.hear(block)
    return pupil.lessons
