"""Sound and cues in, beams out. This is the slow part, and the sound does not pass through it."""

import numpy as np

from lipbeam.engine.messages import Beam, Cues
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32
from lipbeam.separation.causal_fit import first_microphone, fit_taps
from lipbeam.separation.change import N_RECENT, misfit
from lipbeam.separation.choice import TalkerChoice
from lipbeam.separation.history import HOP, History
from lipbeam.separation.iva import Separator
from lipbeam.separation.lips import Lips
from lipbeam.vision.tracker import MAX_FACES

HOPS_PER_UPDATE = 2
SETTLED_S = 3.0  # with less sound than this, update at every hop
CHANGED = 0.12  # the misfit at which the past is forgotten: lower reacts sooner, and sometimes for nothing
MIN_FORGETTABLE_S = 7.0  # a young filter misfits anyway
FORGOTTEN_SHARE = 0.02  # what is left of the past keeps the outputs in their order


class Estimator:
    def __init__(self, geometry: Geometry | None = None) -> None:
        self._history, self._separator = History(), Separator()
        self._lips = Lips(MAX_FACES)
        self._choice = TalkerChoice(self._lips, geometry)
        self._taps = first_microphone()
        self._waiting: list[Float32] = []

    def see(self, cues: Cues) -> None:
        self._lips.add(cues)

    def hear(self, block: Float32) -> Beam | None:
        """Take the next (2, n_samples) block, of at most HOP samples. Now and then the answer is a new beam."""
        self._waiting.append(block)
        if sum(piece.shape[1] for piece in self._waiting) < HOP:
            return None
        hop, rest = np.split(np.concatenate(self._waiting, axis=1), [HOP], axis=1)
        self._waiting = [rest]
        self._history.add(hop)
        due = self._history.n_added % HOPS_PER_UPDATE == 0 or self._history.worth_s < SETTLED_S
        return self._update() if due and hop.any() and self._history.n_added > 1 else None

    def _update(self) -> Beam:
        history, separator = self._history, self._separator
        found = misfit(history, separator.talker)
        if found > CHANGED and history.worth_s > MIN_FORGETTABLE_S:
            history.forget(N_RECENT, FORGOTTEN_SHARE)
        speech = self._lips.tracks[self._choice.seat].speech_in_frames(history.numbers)
        separator.update(history, speech, self._choice.expectation())
        verdict, swapped = self._choice.judge(history, separator)
        start = first_microphone() - self._taps if swapped else self._taps
        self._taps = fit_taps(separator.talker, separator.covariance, start)
        by_lips, by_place = tuple(verdict.by_lips), tuple(verdict.by_place)
        return Beam(self._taps, self._choice.seat, by_lips, by_place, verdict.lone, history.worth_s, found)
