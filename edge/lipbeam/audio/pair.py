"""Tell two working microphones from one."""

import numpy as np

# Microphones a few centimetres apart differ by far more than this. Copies, even
# after a lossy codec or at different gains, do not.
MIN_UNSHARED_POWER = 1e-4
MIN_LEVEL_RATIO = 1e-4  # 40 dB: a channel that stays so far below the other is dead


def pair_fault(covariance: np.ndarray, numbers: tuple[int, int]) -> str | None:
    """What is wrong with the channels of these numbers, given their 2x2 covariance, which is not all zero."""
    powers = covariance.diagonal()
    if powers.min() < MIN_LEVEL_RATIO * powers.max():
        return f"is silent on channel {numbers[powers.argmin()]}"
    if np.linalg.det(covariance) < MIN_UNSHARED_POWER * powers.prod():
        return "has two identical channels"
    return None
