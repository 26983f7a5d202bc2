"""The compiled GMM and HMM against the libraries that fit them."""

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from sklearn.mixture import GaussianMixture

from lipbeam.papers.silence import SilenceModel, SilenceScorer
from lipbeam_tools.training.fitting import export_gmm, export_hmm, fit_hmm


@pytest.fixture(scope="module")
def points():
    rng = np.random.default_rng(0)
    centres = 3 * rng.standard_normal((3, 5))
    return (centres[np.arange(600) // 20 % 3] + rng.standard_normal((600, 5)) @ rng.random((5, 5))).astype(np.float32)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_gmm_matches_scikit_learn(points, covariance):
    fitted = GaussianMixture(3, covariance_type=covariance, random_state=0).fit(points.astype(float))
    assert export_gmm(fitted).log_likelihoods(points) == pytest.approx(fitted.score_samples(points), abs=1e-3)


@pytest.mark.parametrize("span", [slice(0, 1), slice(5, 15), slice(None)])
@pytest.mark.parametrize("scale", [1, 3])
def test_hmm_matches_hmmlearn(points, span, scale):
    fitted = GaussianHMM(3, "full", startprob_prior=2, transmat_prior=2, random_state=0).fit(points.astype(float))
    sequence = scale * points[span]
    assert export_hmm(fitted).log_likelihood(sequence) == pytest.approx(fitted.score(sequence), rel=1e-4)


def test_the_silence_score_rises_for_the_length_of_its_window(points):
    scorer = SilenceScorer(SilenceModel(fit_hmm([points], 3), window_frames=10, smoothing_frames=1))
    sequence = points[:60].copy()
    sequence[30] += 100
    scores = np.array([scorer(frame) for frame in sequence])
    assert np.flatnonzero(scores > 5).tolist() == list(range(30, 40))
