"""Gaussian densities and their mixtures (thesis 3.18, 3.19)."""

import math
from dataclasses import dataclass

import numpy as np

from lipbeam.arrays import check_shapes, require
from lipbeam.kernel import Float32, Float64, kernel


@kernel
def gaussian_log_densities(points: Float32, means: Float32, whiteners: Float32) -> Float64:
    """log N(point; mean, C) for every point and Gaussian, where C^-1 = L^T L.

    points:    (n_points, n_dims)
    means:     (n_gaussians, n_dims)
    whiteners: (n_gaussians, n_dims, n_dims), each L, lower triangular
    """
    n_gaussians, n_dims = means.shape
    out = np.empty((len(points), n_gaussians))
    for k in range(n_gaussians):
        constant = -0.5 * n_dims * math.log(2 * math.pi)
        for row in range(n_dims):
            constant += math.log(whiteners[k, row, row])
        for n in range(len(points)):
            distance = 0.0
            for row in range(n_dims):
                white = 0.0
                for column in range(row + 1):
                    white += whiteners[k, row, column] * np.float64(points[n, column] - means[k, column])
                distance += white * white
            out[n, k] = constant - 0.5 * distance
    return out


@kernel
def log_mixture(log_densities: Float64, weights: Float32) -> Float64:
    """log sum_k weights[k] exp(log_densities[n, k]), for each n."""
    out = np.empty(len(log_densities))
    for n, row in enumerate(log_densities):
        peak, total = row.max(), 1e-300
        for k in range(len(weights)):
            total += weights[k] * math.exp(row[k] - peak)
        out[n] = peak + math.log(total)
    return out


def is_distribution(probabilities: Float32) -> bool:
    return bool((probabilities >= 0).all() and np.allclose(probabilities.sum(-1), 1, atol=1e-3))


@dataclass(frozen=True)
class Gaussians:
    means: Float32
    whiteners: Float32

    def __post_init__(self) -> None:
        check_shapes(self, means=("gaussians", "dims"), whiteners=("gaussians", "dims", "dims"))
        require((self.whiteners.diagonal(0, 1, 2) > 0).all(), "whiteners have a diagonal that is not positive")

    @classmethod
    def from_covariances(cls, means: Float64, covariances: Float64) -> "Gaussians":
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
        return cls(means.astype(np.float32), np.tril(whiteners).astype(np.float32))

    @property
    def n_dims(self) -> int:
        return self.means.shape[1]

    def log_densities(self, points: Float32) -> Float64:
        """(n_points, n_dims) -> (n_points, n_gaussians)"""
        return gaussian_log_densities(np.ascontiguousarray(points, np.float32), self.means, self.whiteners)


@dataclass(frozen=True)
class Gmm:
    weights: Float32
    gaussians: Gaussians

    def __post_init__(self) -> None:
        check_shapes(self, weights=(len(self.gaussians.means),))
        require(is_distribution(self.weights), "weights are not probabilities")

    def log_likelihoods(self, points: Float32) -> Float64:
        """One for each of (n_points, n_dims)."""
        return log_mixture(self.gaussians.log_densities(points), self.weights)
