"""Fit PCAs, GMMs and HMMs with scikit-learn and hmmlearn, and export them as the runtime's arrays."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
from hmmlearn.hmm import GaussianHMM
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from lipbeam.kernel import Float32
from lipbeam.papers.pca import Pca
from lipbeam.vvad.gmm import Gaussians, Gmm
from lipbeam.vvad.hmm import Hmm

SEED = 0
VARIANCE_FLOOR = 1e-3  # for features of about unit variance; keeps a state from collapsing on repeated frames

logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it warns of rounding-sized dips in the likelihood


def fit_pca(vectors: Float32, n_modes: int) -> Pca:
    fitted = PCA(n_modes, random_state=SEED).fit(vectors.astype(np.float64))
    deviations = np.sqrt(fitted.explained_variance_) + 1e-6
    return Pca(*(np.asarray(array, np.float32) for array in (fitted.mean_, fitted.components_, deviations)))


def export_gmm(fitted: GaussianMixture) -> Gmm:
    covariances = fitted.covariances_
    if fitted.covariance_type == "diag":
        covariances = np.array([np.diag(variances) for variances in covariances])
    return Gmm(fitted.weights_.astype(np.float32), Gaussians.from_covariances(fitted.means_, covariances))


def export_hmm(fitted: GaussianHMM) -> Hmm:
    gaussians = Gaussians.from_covariances(fitted.means_, fitted.covars_)
    return Hmm(fitted.startprob_.astype(np.float32), fitted.transmat_.astype(np.float32), gaussians)


def fit_mixture(points: Float32, n_gaussians: int, covariance: str) -> GaussianMixture:
    mixture = GaussianMixture(n_gaussians, covariance_type=covariance, reg_covar=VARIANCE_FLOOR, random_state=SEED)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(points.astype(np.float64))


def fit_gmm(points: Float32, n_gaussians: int, covariance: str = "full") -> Gmm:
    return export_gmm(fit_mixture(points, n_gaussians, covariance))


def fit_hmm(sequences: Sequence[Float32], n_states: int) -> Hmm:
    """Baum-Welch, from a GMM's Gaussians as the thesis starts it."""
    points = np.concatenate(sequences).astype(np.float64)
    n_dims = points.shape[1]
    mixture = fit_mixture(points, n_states, "full")
    hmm = GaussianHMM(
        n_states,
        "full",
        transmat_prior=1.1,
        means_prior=mixture.means_,
        means_weight=1e-3,
        covars_prior=np.array([0.1 * np.eye(n_dims)] * n_states),
        covars_weight=n_dims + 1,
        n_iter=20,
        params="tmc",  # a window may open in any state, so the start stays at the states' shares
        init_params="",
    )
    hmm.startprob_, hmm.means_, hmm.covars_ = mixture.weights_, mixture.means_, mixture.covariances_
    hmm.transmat_ = (np.eye(n_states) + mixture.weights_) / 2
    return export_hmm(hmm.fit(points, [len(sequence) for sequence in sequences]))
