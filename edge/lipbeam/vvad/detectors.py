"""The speech detectors, by name."""

from collections.abc import Callable
from typing import Protocol

from lipbeam.errors import LipbeamError
from lipbeam.model import Model
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.features import FlowMagnitudes, dct_coefficients, lip_size, wavelet_coefficients
from lipbeam.vvad.fused import FusedDetector
from lipbeam.vvad.retina import RetinaDetector
from lipbeam.vvad.silence import SilenceDetector, Threshold


class Detector(Protocol):
    """Follows one face. Call `score` once for each frame, in order; higher is more like speech."""

    threshold: Threshold

    def score(self, mouth: Mouth, period_s: float) -> float: ...


DETECTORS: dict[str, Callable[[Model], Detector]] = {
    "fused": lambda model: FusedDetector(model.fused),
    "flow": lambda model: SilenceDetector(FlowMagnitudes(), model.flow),
    "aam": lambda model: SilenceDetector(model.aam.parameters, model.appearance),
    "retina": lambda model: RetinaDetector(model.retina),
    "size": lambda model: SilenceDetector(lip_size, model.size),
    "dct": lambda model: SilenceDetector(dct_coefficients, model.dct),
    "wavelet": lambda model: SilenceDetector(wavelet_coefficients, model.wavelet),
}
DEFAULT_DETECTOR = "fused"


def detector_maker(name: str | None) -> Callable[[Model], Detector]:
    if (name := name or DEFAULT_DETECTOR) not in DETECTORS:
        raise LipbeamError(f"there is no detector called {name!r}; choose from {', '.join(DETECTORS)}.")
    return DETECTORS[name]
