"""Train the thesis's detectors: an HMM of silence over some feature of the mouth."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lipbeam.kernel import Float32, Float64
from lipbeam.papers.features import Features
from lipbeam.papers.pca import Pca
from lipbeam.papers.retina import RetinaDetector, RetinaModel
from lipbeam.papers.silence import FeatureModel, SilenceModel, SilenceScorer
from lipbeam.vvad.detector import Threshold
from lipbeam_tools.roc import pool, score_detector
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.fitting import fit_hmm, fit_pca
from lipbeam_tools.training.labels import runs

N_PARAMETERS = 10
N_STATES = 4  # the thesis does not say
WINDOW_FRAMES = 10
SMOOTHING_FRAMES = 5
RETINA_LEAK, RETINA_MIN_SILENCE_FRAMES = 0.97, 20


def features_of(clips: Sequence[Clip], make: Callable[[], Features]) -> list[Float32]:
    """(n_frames, n_features) for each clip, from a fresh extractor."""
    extractors = ((make(), clip) for clip in clips)
    return [np.array([extract(*frame) for frame in clip.mouths()]) for extract, clip in extractors]


def silences(clips: Sequence[Clip], features: Sequence[Float32]) -> list[Float32]:
    return [
        sequence[start:end]
        for clip, sequence in zip(clips, features, strict=True)
        for start, end in runs(clip.clear & ~clip.speech)
    ]


def surprises(model: SilenceModel, sequence: Float32) -> Float64:
    return np.array(list(map(SilenceScorer(model), sequence)))


def fit_parameters(features: Sequence[Float32]) -> Pca:
    return fit_pca(np.concatenate(features), min(N_PARAMETERS, features[0].shape[1]))


def train_silence_detector(
    make: Callable[[], Features], clips: Sequence[Clip], held_out: Sequence[Clip]
) -> FeatureModel:
    features = features_of(clips, make)
    pca = fit_parameters(features)
    hmm = fit_hmm(silences(clips, [pca.whiten(sequence) for sequence in features]), N_STATES)
    silence = SilenceModel(hmm, WINDOW_FRAMES, SMOOTHING_FRAMES)
    scores = (surprises(silence, pca.whiten(sequence)) for sequence in features_of(held_out, make))
    return FeatureModel(pca, silence, pool(zip(held_out, scores, strict=True)).calibrated())


def train_retina(held_out: Sequence[Clip]) -> RetinaModel:
    """Nothing is fitted but the threshold."""
    model = RetinaModel(RETINA_LEAK, RETINA_MIN_SILENCE_FRAMES, Threshold(0, 1))
    return replace(model, threshold=score_detector(lambda: RetinaDetector(model), held_out).calibrated())
