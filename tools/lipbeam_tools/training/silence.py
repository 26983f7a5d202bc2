"""Train the thesis's detectors: an HMM of silence over some feature of the mouth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipbeam.kernel import Float32, Float64
from lipbeam.papers.features import Features
from lipbeam.papers.pca import Pca
from lipbeam.papers.retina import RetinaDetector, RetinaModel
from lipbeam.papers.silence import FeatureModel, FrameFilter, SilenceModel, SilenceScorer
from lipbeam.vvad.detector import Threshold
from lipbeam_tools.roc import pool, score_detector
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.fitting import fit_hmm, fit_pca
from lipbeam_tools.training.labels import runs

N_PARAMETERS = 10
N_STATES = 4  # the thesis does not say
SUBDUED = 0.7  # of a mouth's movement: less misses less speech, and calls more silence speech
RETINA_LEAK = 0.85  # the thesis's 0.97 takes a second to fall, which is as long as most pauses


@dataclass(frozen=True)
class Reading:
    """How a detector follows its features over time."""

    taps: tuple[float, ...]
    window_frames: int
    smoothing_frames: int
    compressed: bool


PUBLISHED = Reading((1,), 10, 5, False)
# These taps pass the pace of syllables, and neither the look of a face, a slow smile nor the jitter of single frames.
CHANGE = Reading((1, 0, -2, 0, 1), 2, 12, True)
FLOW_CHANGE = replace(CHANGE, taps=(1, -1))  # flow is one difference already


def features_of(clips: Sequence[Clip], make: Callable[[], Features]) -> list[Float32]:
    """(n_frames, n_features) for each clip, from a fresh extractor."""
    extractors = ((make(), clip) for clip in clips)
    return [np.array([extract(*frame) for frame in clip.mouths()]) for extract, clip in extractors]


def with_subdued(clips: Sequence[Clip]) -> list[Clip]:
    """Each clip, and a copy that moves less. A threshold from studio talkers alone would cut people who mumble."""

    def shrunk(track: np.ndarray) -> np.ndarray:
        return (SUBDUED * track + (1 - SUBDUED) * track.mean(0)).astype(track.dtype)

    moving = ("patches", "outer_lips", "inner_lips")
    return [*clips, *(replace(clip, **{name: shrunk(getattr(clip, name)) for name in moving}) for clip in clips)]


def silences(clips: Sequence[Clip], features: Sequence[Float32]) -> list[Float32]:
    return [
        sequence[start:end]
        for clip, sequence in zip(clips, features, strict=True)
        for start, end in runs(clip.clear & ~clip.speech)
    ]


def surprises(model: SilenceModel, sequence: Float32) -> Float64:
    return np.array(list(map(SilenceScorer(model), sequence)))


def filtered(taps: Float32, features: Sequence[Float32]) -> list[Float32]:
    return [np.array(list(map(FrameFilter(taps), sequence))) for sequence in features]


def fit_parameters(features: Sequence[Float32]) -> Pca:
    return fit_pca(np.concatenate(features), min(N_PARAMETERS, features[0].shape[1]))


def train_silence_detector(
    make: Callable[[], Features],
    clips: Sequence[Clip],
    held_out: Sequence[Clip],
    reading: Reading = CHANGE,
    pca: Pca | None = None,
) -> FeatureModel:
    """Unless `pca` is given, the components are those that vary most after the filter."""
    features, taps = features_of(clips, make), np.array(reading.taps, np.float32)
    components = pca or fit_parameters(filtered(taps, features))
    fitted, unseen = (
        filtered(taps, [components.whiten(sequence) for sequence in part])
        for part in (features, features_of(held_out, make))
    )
    hmm = fit_hmm(silences(clips, fitted), N_STATES)
    silence = SilenceModel(hmm, reading.window_frames, reading.smoothing_frames, reading.compressed)
    scores = (surprises(silence, sequence) for sequence in unseen)
    return FeatureModel(components, taps, silence, pool(zip(held_out, scores, strict=True)).calibrated())


def train_retina(held_out: Sequence[Clip], leak: float = RETINA_LEAK) -> RetinaModel:
    """Nothing is fitted but the threshold."""
    model = RetinaModel(leak, Threshold(0, 1))
    return replace(model, threshold=score_detector(lambda: RetinaDetector(model), held_out).calibrated())
