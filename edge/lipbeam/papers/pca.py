"""A fitted principal component analysis."""

from dataclasses import dataclass

from lipbeam.arrays import check_shapes, require
from lipbeam.kernel import Float32


@dataclass(frozen=True)
class Pca:
    mean: Float32  # (n_inputs,)
    modes: Float32  # (n_modes, n_inputs), orthonormal
    deviations: Float32  # (n_modes,), of the training data along each mode

    def __post_init__(self) -> None:
        check_shapes(self, mean=("inputs",), modes=("modes", "inputs"), deviations=("modes",))
        require((self.deviations > 0).all(), "deviations are not all positive")

    def project(self, vectors: Float32) -> Float32:
        return (vectors - self.mean) @ self.modes.T

    def whiten(self, vectors: Float32) -> Float32:
        return self.project(vectors) / self.deviations

    def rebuild(self, parameters: Float32) -> Float32:
        return parameters @ self.modes + self.mean
