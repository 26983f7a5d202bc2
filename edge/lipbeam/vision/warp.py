"""Cut an affine patch out of a picture."""

import math

import numpy as np

from lipbeam.kernel import Float32, Picture, kernel
from lipbeam.vision.bilinear import corner_weights

MAX_SUBSAMPLES = 4  # per axis; bounds the cost of a huge face, at the price of some aliasing


@kernel
def locate(
    x0: float,
    y0: float,
    dx: float,
    dy: float,
    width: int,
    height: int,
    weight: np.float32,
    starts: np.ndarray,
    shares: Float32,
) -> None:
    """For points along a line, the first byte of each one's four pixels, and their (4, n_points) weights."""
    zero = np.float32(0)
    for n in range(len(starts)):
        x, y = x0 + dx * np.float32(n), y0 + dy * np.float32(n)
        inside = (x >= zero) & (x < np.float32(width - 1)) & (y >= zero) & (y < np.float32(height - 1))
        x, y, share = (x, y, weight) if inside else (zero, zero, zero)
        left, top = np.floor(x), np.floor(y)
        starts[n] = 3 * (np.int32(top) * np.int32(width) + np.int32(left))
        shares[0, n], shares[1, n], shares[2, n], shares[3, n] = corner_weights(x - left, y - top, share)


@kernel
def warp(picture: Picture, affine: Float32, n_subsamples: int, gain: float, out: Float32) -> None:
    """Bilinear samples at affine @ (column, row, 1), times `gain`. Outside the picture is black.

    Coordinates count from the corner of the first pixel, on both sides. Each output pixel is the mean
    of n_subsamples^2 points, against aliasing.

    affine: (2, 3), giving x then y
    out:    (height, width, 3)
    """
    height, width = picture.shape[:2]
    pixels, n_columns = picture.reshape(-1), out.shape[1]
    half, step, weight = np.float32(0.5), np.float32(1 / n_subsamples), np.float32(gain / n_subsamples**2)
    starts, shares = np.empty(n_columns, np.uint32), np.empty((4, n_columns), np.float32)
    out[:] = 0
    for fine_row in range(out.shape[0] * n_subsamples if min(height, width) > 1 else 0):
        line = out[fine_row // n_subsamples].reshape(-1)
        v = (np.float32(fine_row) + half) * step
        for part in range(n_subsamples):
            u = (np.float32(part) + half) * step
            x_start = affine[0, 0] * u + affine[0, 1] * v + affine[0, 2] - half
            y_start = affine[1, 0] * u + affine[1, 1] * v + affine[1, 2] - half
            locate(x_start, y_start, affine[0, 0], affine[1, 0], width, height, weight, starts, shares)
            for column in range(n_columns):
                # Unsigned indices spare numba its check for negative ones.
                above = np.uint64(starts[column])
                below = above + np.uint64(3 * width)
                a, b, c, d = shares[0, column], shares[1, column], shares[2, column], shares[3, column]
                for channel in range(3):
                    near, far = np.uint64(channel), np.uint64(channel + 3)
                    upper = a * np.float32(pixels[above + near]) + b * np.float32(pixels[above + far])
                    lower = c * np.float32(pixels[below + near]) + d * np.float32(pixels[below + far])
                    line[np.uint64(3 * column + channel)] += upper + lower


def subsamples_for(affine: Float32) -> int:
    """How many points per axis an output pixel needs, to see every pixel that it covers."""
    return min(max(round(math.hypot(affine[0, 0], affine[1, 0]) + 0.2), 1), MAX_SUBSAMPLES)


def square_affine(x: float, y: float, side: float, roll: float, n_pixels: int) -> Float32:
    """Map n_pixels x n_pixels onto the square centred on (x, y), turned by `roll` radians."""
    cos, sin = side / n_pixels * math.cos(roll), side / n_pixels * math.sin(roll)
    half = n_pixels / 2
    return np.array([[cos, -sin, x - half * (cos - sin)], [sin, cos, y - half * (sin + cos)]], np.float32)
