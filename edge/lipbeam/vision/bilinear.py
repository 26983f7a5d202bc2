"""Read a picture between its pixels."""

import numpy as np

from lipbeam.kernel import kernel


@kernel
def corner_weights(right: np.float32, down: np.float32, total: np.float32) -> tuple[np.float32, ...]:
    """Of the four pixels around a point that lies so far from the first, row by row. They add up to `total`."""
    one = np.float32(1)
    upper, lower = total * (one - down), total * down
    return upper * (one - right), upper * right, lower * (one - right), lower * right


@kernel
def sample(image: np.ndarray, x: float, y: float) -> complex:
    """The value of a real or complex (rows, columns) image, whose pixels lie at whole numbers. Edges go on outward."""
    x, y = min(max(x, 0), image.shape[1] - 1.001), min(max(y, 0), image.shape[0] - 1.001)
    left, top = np.uint32(x), np.uint32(y)
    a, b, c, d = corner_weights(np.float32(x - left), np.float32(y - top), np.float32(1))
    return a * image[top, left] + b * image[top, left + 1] + c * image[top + 1, left] + d * image[top + 1, left + 1]
