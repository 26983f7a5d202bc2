"""The speech detectors, by name."""

from collections.abc import Callable
from typing import Protocol

from lipbeam.errors import LipbeamError
from lipbeam.model import Model
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.flow import FlowDetector
from lipbeam.vvad.silence import Threshold


class Detector(Protocol):
    """Follows one face. Call `score` once for each frame, in order; higher is more like speech."""

    threshold: Threshold

    def score(self, mouth: Mouth, period_s: float) -> float: ...


DETECTORS: dict[str, Callable[[Model], Detector]] = {
    "flow": lambda model: FlowDetector(model.flow),
}
DEFAULT_DETECTOR = "flow"


def detector_maker(name: str | None) -> Callable[[Model], Detector]:
    if (name := name or DEFAULT_DETECTOR) not in DETECTORS:
        raise LipbeamError(f"there is no detector called {name!r}; choose from {', '.join(DETECTORS)}.")
    return DETECTORS[name]
