"""Build the active appearance model of the lips (thesis 3.2, 3.3), and draw its modes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation
from scipy.spatial import Delaunay

from lipbeam.kernel import Complex64, Float32
from lipbeam.papers.aam import (
    N_LANDMARKS,
    Aam,
    aligned,
    as_shape,
    as_vector,
    lip_landmarks,
    normalised_texture,
    shape_free_texture,
)
from lipbeam.papers.model import Model
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.fitting import fit_pca

MAX_EXAMPLES = 3000
N_SHAPE_MODES, N_TEXTURE_MODES = 6, 16
TEXTURE_WIDTH = 36  # pixels across the mean shape
N_ROUNDS = 5  # both means stop moving well before this
SHIFT_PIXELS = 1.2  # the size of the errors that the search learns to undo
RIDGE = 0.05


def mean_shape(shapes: Complex64) -> Complex64:
    """Generalised Procrustes analysis."""
    mean = first = shapes[0] - shapes[0].mean()
    for _ in range(N_ROUNDS):
        mean = aligned(np.mean([aligned(shape, mean) for shape in shapes], 0), first)
        mean /= np.linalg.norm(mean)
    across = mean[8] - mean[0]
    return mean * abs(across) / across


def barycentric_grid(mean: Complex64) -> Float32:
    """For each pixel inside the mean shape, the weights of the landmarks at its triangle's corners."""
    points = np.column_stack([mean.real, mean.imag])
    step = np.ptp(points[:, 0]) / TEXTURE_WIDTH
    axes = [np.arange(low + step / 2, high, step) for low, high in zip(points.min(0), points.max(0), strict=True)]
    pixels = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    mesh = Delaunay(points)
    triangles = mesh.find_simplex(pixels)
    pixels, triangles = pixels[triangles >= 0], triangles[triangles >= 0]
    two = np.einsum("nij,nj->ni", mesh.transform[triangles, :2], pixels - mesh.transform[triangles, 2])
    weights = np.zeros((len(pixels), N_LANDMARKS), np.float32)
    np.put_along_axis(weights, mesh.simplices[triangles], np.column_stack([two, 1 - two.sum(1)]), 1)
    return weights


def normalised_textures(textures: Float32) -> Float32:
    normalised = textures - textures.mean(1, keepdims=True)
    for _ in range(N_ROUNDS):
        mean = normalised.mean(0)
        normalised = np.array([normalised_texture(texture, mean / np.linalg.norm(mean)) for texture in textures])
    return normalised


def learn_steps(aam: Aam, patches: Sequence[Float32], shapes: Complex64, rng: np.random.Generator) -> Float32:
    """Displace the landmarks, and regress the displacement on the misfit that it causes."""
    errors, misfits = [], []
    for patch, shape in zip(patches, shapes, strict=True):
        centred = shape - shape.mean()
        bend = as_shape(0.5 * rng.normal(0, aam.shape.deviations) @ aam.shape.modes) * np.linalg.norm(centred)
        error = complex(*rng.normal(0, SHIFT_PIXELS, 2)) + complex(*rng.normal(0, 0.025, 2)) * centred + bend
        for sign in (1, -1):
            errors.append(as_vector(sign * error))
            misfits.append(aam.misfit(patch, (shape + sign * error).astype(np.complex64)))
    inputs = np.array(misfits, float)
    gram = inputs.T @ inputs
    gram += RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    return np.ascontiguousarray(np.linalg.solve(gram, inputs.T @ errors).T, np.float32)


def train_aam(clips: Sequence[Clip]) -> Aam:
    stride = sum(map(len, clips)) // MAX_EXAMPLES + 1
    mouths = [mouth for clip in clips for n, (mouth, _) in enumerate(clip.mouths()) if n % stride == 0]
    patches, shapes = [mouth.patch for mouth in mouths], np.array([lip_landmarks(mouth) for mouth in mouths])
    mean = mean_shape(shapes)
    shape = fit_pca(as_vector(np.array([aligned(example, mean) for example in shapes])), N_SHAPE_MODES)
    grid = barycentric_grid(mean)
    textures = np.array([shape_free_texture(*example, grid) for example in zip(patches, shapes, strict=True)])
    texture = fit_pca(normalised_textures(textures), N_TEXTURE_MODES)
    # The weight must bring shape up to texture's range, so the ratio is the inverse of that printed in 3.11.
    weight = float(np.linalg.norm(texture.deviations) / np.linalg.norm(shape.deviations))
    aam = Aam(shape, grid, texture, weight, np.zeros((2 * N_LANDMARKS, len(grid)), np.float32))
    return replace(aam, steps=learn_steps(aam, patches, shapes, np.random.default_rng(0)))


def modes_figure(model: Model, n_modes: int = 3) -> Figure:
    """Each combined mode from -3 to 3 standard deviations (3.13, figure 3.6)."""
    aam, combined = model.aam, model.appearance.pca
    figure = Figure(figsize=(11, 1.3 * n_modes), layout="constrained")
    rest = aam.barycentric @ as_shape(aam.shape.mean)
    triangles = Triangulation(rest.real, rest.imag).triangles
    limit = 3 * np.abs(aam.texture.mean).mean()
    for mode, row in enumerate(figure.subplots(n_modes, 7, sharex=True, sharey=True)):
        for deviations, axes in zip(range(-3, 4), row, strict=True):
            joint = combined.mean + deviations * combined.deviations[mode] * combined.modes[mode]
            outline, grey = np.split(joint, [len(aam.shape.modes)])
            shape = as_shape(aam.shape.rebuild(outline / aam.shape_weight))
            pixels, texture = aam.barycentric @ shape, aam.texture.rebuild(grey)
            axes.tripcolor(
                pixels.real,
                -pixels.imag,
                triangles,
                texture,
                shading="gouraud",
                cmap="gray",
                vmin=-limit,
                vmax=limit,
            )
            axes.plot(shape.real, -shape.imag, "r.", markersize=3)
            axes.set(aspect=1, xticks=[], yticks=[], title=f"{deviations:+d} s.d." if mode == 0 else "")
        row[0].set_ylabel(f"mode {mode + 1}")
    return figure
