"""Cut an affine patch out of a picture."""

import math

import numpy as np

from lipbeam.kernel import Float32, Picture, kernel

MAX_SUBSAMPLES = 4  # per axis; bounds the cost of a huge face, at the price of some aliasing


@kernel
def warp(picture: Picture, affine: Float32, n_subsamples: int, gain: float, out: Float32) -> None:
    """Bilinear samples at affine @ (column, row, 1), times `gain`. Outside the picture is black.

    Coordinates count from the corner of the first pixel, on both sides. Each output pixel is the mean
    of n_subsamples^2 points, against aliasing.

    affine: (2, 3), giving x then y
    out:    (height, width, 3)
    """
    height, width = picture.shape[:2]
    pixels = picture.reshape(-1)
    half, one = np.float32(0.5), np.float32(1)
    step = np.float32(1 / n_subsamples)
    weight = np.float32(gain / n_subsamples**2)
    out[:] = 0
    for fine_row in range(out.shape[0] * n_subsamples):
        line = out[fine_row // n_subsamples]
        v = (np.float32(fine_row) + half) * step
        for part in range(n_subsamples):
            u = (np.float32(part) + half) * step
            x_start = affine[0, 0] * u + affine[0, 1] * v + affine[0, 2] - half
            y_start = affine[1, 0] * u + affine[1, 1] * v + affine[1, 2] - half
            for column in range(out.shape[1]):
                x = x_start + affine[0, 0] * np.float32(column)
                y = y_start + affine[1, 0] * np.float32(column)
                if not (0 <= x < width - 1 and 0 <= y < height - 1):
                    continue
                left, top = np.uint32(x), np.uint32(y)
                dx, dy = x - np.float32(left), y - np.float32(top)
                # Unsigned indices spare numba its check for negative ones.
                above = np.uint64(3 * (top * width + left))
                below = above + np.uint64(3 * width)
                for channel in range(3):
                    near, far = np.uint64(channel), np.uint64(channel + 3)
                    upper = np.float32(pixels[above + near]) * (one - dx) + np.float32(pixels[above + far]) * dx
                    lower = np.float32(pixels[below + near]) * (one - dx) + np.float32(pixels[below + far]) * dx
                    line[column, channel] += weight * (upper + (lower - upper) * dy)


def subsamples_for(affine: Float32) -> int:
    """How many points per axis an output pixel needs, to see every pixel that it covers."""
    return min(max(round(math.hypot(affine[0, 0], affine[1, 0]) + 0.2), 1), MAX_SUBSAMPLES)


def square_affine(x: float, y: float, side: float, roll: float, n_pixels: int) -> Float32:
    """Map n_pixels x n_pixels onto the square centred on (x, y), turned by `roll` radians."""
    cos, sin = side / n_pixels * math.cos(roll), side / n_pixels * math.sin(roll)
    half = n_pixels / 2
    return np.array([[cos, -sin, x - half * (cos - sin)], [sin, cos, y - half * (sin + cos)]], np.float32)
