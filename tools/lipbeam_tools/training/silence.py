"""Train the thesis's detectors: an HMM of silence over some feature of the mouth."""

from collections.abc import Callable, Sequence

import numpy as np

from lipbeam.kernel import Float32, Float64
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.flow import FlowMagnitudes, FlowModel
from lipbeam.vvad.hmm import Hmm
from lipbeam.vvad.silence import SilenceModel, SilenceScorer, Threshold
from lipbeam_tools.roc import pool
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.fitting import fit_hmm, fit_pca
from lipbeam_tools.training.labels import runs

Features = Callable[[Mouth, float], Float32]

N_PARAMETERS = 10
N_STATES = 4  # the thesis does not say
WINDOW_FRAMES = 10
SMOOTHING_FRAMES = 5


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


def fit_silence(sequences: Sequence[Float32]) -> Hmm:
    return fit_hmm(sequences, N_STATES)


def surprises(model: SilenceModel, sequence: Float32) -> Float64:
    return np.array(list(map(SilenceScorer(model), sequence)))


def calibrate(model: SilenceModel, clips: Sequence[Clip], features: Sequence[Float32]) -> Threshold:
    return pool(zip(clips, (surprises(model, sequence) for sequence in features), strict=True)).calibrated()


def train_flow(clips: Sequence[Clip], held_out: Sequence[Clip]) -> FlowModel:
    magnitudes = features_of(clips, FlowMagnitudes)
    pca = fit_pca(np.concatenate(magnitudes), N_PARAMETERS)
    hmm = fit_silence(silences(clips, [pca.whiten(sequence) for sequence in magnitudes]))
    silence = SilenceModel(hmm, WINDOW_FRAMES, SMOOTHING_FRAMES)
    unseen = [pca.whiten(sequence) for sequence in features_of(held_out, FlowMagnitudes)]
    return FlowModel(pca, silence, calibrate(silence, held_out, unseen))
