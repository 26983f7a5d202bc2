"""Train the models that tie lips to sound: the thesis's coherence (4.6), and Liu's bands (3.2)."""

from collections.abc import Callable, Sequence

import numpy as np

from lipbeam.kernel import Float32
from lipbeam.papers.coherence import Coherence, joint_features
from lipbeam.papers.face import Track
from lipbeam.papers.features import lip_size
from lipbeam.papers.scale import BandModels, band_powers
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.gmm import Gaussians
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.fitting import fit_gmm, fit_hmm, fit_mixture

N_COHERENCE_STATES = 10
N_BAND_KERNELS = 5


def track_of(clip: Clip, measure: Callable[[Mouth], Float32]) -> Track:
    return Track(clip.times_s - clip.times_s[0], np.array([measure(mouth) for mouth, _ in clip.mouths()]))


def train_coherence(clips: Sequence[Clip], appearance: Callable[[Mouth], Float32]) -> Coherence:
    sequences = [joint_features(track_of(clip, appearance), clip.sound) for clip in clips]
    return Coherence(fit_gmm(np.concatenate(sequences), N_COHERENCE_STATES), fit_hmm(sequences, N_COHERENCE_STATES))


def train_bands(clips: Sequence[Clip]) -> BandModels:
    pairs = [band_powers(track_of(clip, lip_size), clip.sound / clip.sound.std()) for clip in clips]
    lips, powers = (np.concatenate(column) for column in zip(*pairs, strict=True))
    weights, means, variances = [], [], []
    for power in powers.T:
        points = np.column_stack([lips, power])
        scales = points.std(0) + 1e-9
        fitted = fit_mixture(points / scales, N_BAND_KERNELS, "diag")
        weights.append(fitted.weights_)
        means.extend(fitted.means_ * scales)
        variances.extend(fitted.covariances_ * scales**2)
    gaussians = Gaussians.from_covariances(np.array(means)[:, :2], np.array([np.diag(row[:2]) for row in variances]))
    return BandModels(
        np.array(weights, np.float32), gaussians, np.array(means, np.float32)[:, 2].reshape(len(weights), -1)
    )
