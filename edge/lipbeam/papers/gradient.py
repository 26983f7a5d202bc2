"""Joint diagonalisation by gradient descent: Parra and Spence's, and Wang's with a penalty (thesis 4.5.3, 4.6)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from lipbeam.kernel import Complex128, Float64, kernel
from lipbeam.papers.demixing import identity

DIAGONAL = (slice(None), [0, 1], [0, 1])
N_STEADY = 10  # iterations for which the step must hold still: it also stands still for a moment when it turns


@dataclass(frozen=True)
class Tuning:
    alpha: float = 0.5  # equation 4.20
    xi: float = 0.2  # equations 4.21 and 4.23
    zeta: float = 0.05
    tolerance: float = 1e-4  # the relative change in the penalty's step that counts as none
    max_iterations: int = 1000


@kernel
def off_diagonal_gradient(demixing: Complex128, covariances: Complex128) -> Complex128:
    """sum_k E W R over the blocks (4.19), where E is W R W^H less its diagonal (4.15)."""
    out = np.zeros_like(demixing)
    for f in range(len(demixing)):
        a, b, c, d = demixing[f, 0, 0], demixing[f, 0, 1], demixing[f, 1, 0], demixing[f, 1, 1]
        for r in covariances[f]:
            first, second = (
                (a * r[0, 0] + b * r[1, 0], a * r[0, 1] + b * r[1, 1]),
                (c * r[0, 0] + d * r[1, 0], c * r[0, 1] + d * r[1, 1]),
            )
            error = first[0] * np.conj(c) + first[1] * np.conj(d)
            for mic in range(2):
                out[f, 0, mic] += error * second[mic]
                out[f, 1, mic] += np.conj(error) * first[mic]
    return out


def shortened(demixing: Complex128, n_taps: int) -> Complex128:
    """Filters far shorter than the frame are smooth over frequency, which is what holds the bins in order."""
    taps = fft.irfft(demixing, axis=0)
    taps[n_taps // 2 + 1 : len(taps) - n_taps // 2] = 0
    return fft.rfft(taps, axis=0)


def descent(covariances: Complex128, alpha: float) -> Callable[[Complex128], Complex128]:
    steps = alpha / (abs(covariances) ** 2).sum((1, 2, 3))[:, None, None]
    return lambda demixing: demixing - 2 * steps * off_diagonal_gradient(demixing, covariances)


def parra(covariances: Complex128, n_taps: int, tuning: Tuning) -> Complex128:
    """The diagonal is held at 1, which rules out the silent solution."""
    demixing, descend = identity(len(covariances)), descent(covariances, tuning.alpha)
    for _ in range(tuning.max_iterations):
        demixing = descend(demixing)
        demixing[DIAGONAL] = 1
        demixing = shortened(demixing, n_taps)
    return demixing


def wang_iterations(
    covariances: Complex128,
    n_taps: int,
    tuning: Tuning,
    surprise: Callable[[Complex128], float] | None = None,
) -> Iterator[Complex128]:
    """Each iteration's demixing, until the penalty's step stops changing.

    That step follows the penalty's own gradient (4.21) or, given `surprise`, how badly the output fits
    the lips (4.23).
    """
    demixing, descend = identity(len(covariances)), descent(covariances, tuning.alpha)
    previous, n_steady = 0.0, 0
    for _ in range(tuning.max_iterations):
        excess = demixing[DIAGONAL] - 1
        drive: Float64 = np.array([surprise(demixing)]) if surprise else 2 * np.linalg.norm(excess, axis=1)
        steps = np.minimum(tuning.xi / (tuning.zeta + np.maximum(drive, 0)), 0.5)  # a longer one would overshoot
        demixing = descend(demixing)
        demixing[DIAGONAL] -= 2 * steps[:, None] * excess
        demixing = shortened(demixing, n_taps)
        yield demixing
        step = float(np.mean(1 / (tuning.zeta + np.maximum(drive, 0))))
        n_steady = n_steady + 1 if abs(step - previous) < tuning.tolerance * step else 0
        if n_steady == N_STEADY:
            return
        previous = step
