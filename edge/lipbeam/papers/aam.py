"""The active appearance model of the lips (thesis chapter 3), and a search that fits it to a mouth patch."""

from dataclasses import dataclass

import numpy as np

from lipbeam.arrays import check_shapes, require
from lipbeam.kernel import Complex64, Float32, kernel
from lipbeam.papers.pca import Pca
from lipbeam.vision.bilinear import sample
from lipbeam.vision.mouth import Mouth

N_LANDMARKS = 17
N_SEARCH_STEPS = 3
ALONG_RING = np.arange(16) * 20 / 16


def lip_landmarks(mouth: Mouth) -> Complex64:
    """x + jy in the patch: the corners, seven points along each lip's outer edge, and the mouth's middle."""
    ring = mouth.outer_lip[:, 0] + 1j * mouth.outer_lip[:, 1]
    middle = complex(*mouth.inner_lip[[5, 15]].mean(0))
    return np.append(np.interp(ALONG_RING, np.arange(20), ring), middle).astype(np.complex64)


def as_vector(shape: Complex64) -> Float32:
    """Equation 3.1: every x, then every y."""
    return np.concatenate([shape.real, shape.imag], axis=-1)


def as_shape(vector: Float32) -> Complex64:
    return (vector[..., :N_LANDMARKS] + 1j * vector[..., N_LANDMARKS:]).astype(np.complex64)


def aligned(shape: Complex64, mean: Complex64) -> Complex64:
    """Procrustes: moved, turned and scaled to lie nearest to the centred `mean`."""
    centred = shape - shape.mean()
    return centred * np.complex64(np.vdot(centred, mean) / (np.vdot(centred, centred) + 1e-9))


@kernel
def shape_free_texture(patch: Float32, shape: Complex64, barycentric: Float32) -> Float32:
    """The piecewise-affine warp (3.3.1): the grey level under each pixel of the mean shape.

    barycentric: (n_pixels, N_LANDMARKS), each row the weights of one triangle's corners
    """
    out = np.empty(len(barycentric), np.float32)
    for pixel, weights in enumerate(barycentric):
        point = np.complex64(0)
        for landmark in range(N_LANDMARKS):
            point += weights[landmark] * shape[landmark]
        out[pixel] = sample(patch, float(point.real) - 0.5, float(point.imag) - 0.5)
    return out


def normalised_texture(texture: Float32, mean: Float32) -> Float32:
    """Without its offset, and scaled to match the unit-length `mean`, so that lighting drops out."""
    centred = texture - texture.mean()
    # An open mouth can be nearly orthogonal to the mean, where the thesis's scale alone would explode.
    return centred / np.float32(max(float(centred @ mean), 0.5 * float(np.linalg.norm(centred)), 1e-3))


@dataclass(frozen=True)
class Aam:
    shape: Pca
    barycentric: Float32
    texture: Pca
    shape_weight: float  # r of equation 3.10
    steps: Float32  # (2 * N_LANDMARKS, n_pixels): from a texture's misfit to the landmarks' error

    def __post_init__(self) -> None:
        n_pixels = len(self.texture.mean)
        check_shapes(self, barycentric=(n_pixels, N_LANDMARKS), steps=(2 * N_LANDMARKS, n_pixels))
        require(len(self.shape.mean) == 2 * N_LANDMARKS, "shape has the wrong number of landmarks")

    def texture_at(self, patch: Float32, shape: Complex64) -> Float32:
        return normalised_texture(shape_free_texture(patch, shape, self.barycentric), self.texture.mean)

    def misfit(self, patch: Float32, shape: Complex64) -> Float32:
        """What of the texture under `shape` the model cannot draw."""
        texture = self.texture_at(patch, shape)
        return texture - self.texture.rebuild(self.texture.project(texture))

    def fit(self, patch: Float32, shape: Complex64) -> Complex64:
        """Move the landmarks for as long as that explains the patch better."""
        misfit = self.misfit(patch, shape)
        for _ in range(N_SEARCH_STEPS):
            moved = shape - as_shape(self.steps @ misfit)
            new_misfit = self.misfit(patch, moved)
            if new_misfit @ new_misfit >= misfit @ misfit:
                break
            shape, misfit = moved, new_misfit
        return shape

    def parameters_at(self, patch: Float32, shape: Complex64) -> Float32:
        """b of equation 3.9. Its principal components are the appearance parameters (3.12)."""
        outline = self.shape.project(as_vector(aligned(shape, as_shape(self.shape.mean))))
        return np.concatenate([self.shape_weight * outline, self.texture.project(self.texture_at(patch, shape))])

    def parameters(self, mouth: Mouth, period_s: float = 0) -> Float32:
        return self.parameters_at(mouth.patch, self.fit(mouth.patch, lip_landmarks(mouth)))

    def steady_parameters(self, mouth: Mouth, period_s: float = 0) -> Float32:
        """Without the search, which on a stranger's face lands somewhere else in each frame."""
        return self.parameters_at(mouth.patch, lip_landmarks(mouth))
