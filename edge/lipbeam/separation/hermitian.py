"""2x2 Hermitian matrices, one for each frequency bin, in the form that vectorises.

A stack is (4, n_bins): the sums of |x1|^2, |x2|^2, and the real and imaginary parts of x1 conj(x2).
A filter is (2, n_bins), complex, and its output is w1 x1 + w2 x2.
"""

import numpy as np

from lipbeam.kernel import Complex64, Float32, kernel


@kernel
def output_power(stack: Float32, filters: Complex64) -> Float32:
    """The power of the filters' output, on input with these covariances."""
    out = np.empty(stack.shape[1], np.float32)
    for f in range(len(out)):
        first, second = filters[0, f], filters[1, f]
        cross = first * np.conj(second)
        direct = (first.real**2 + first.imag**2) * stack[0, f] + (second.real**2 + second.imag**2) * stack[1, f]
        out[f] = direct + 2 * (cross.real * stack[2, f] - cross.imag * stack[3, f])
    return out


@kernel
def correlate(stack: Float32, filters: Complex64) -> Complex64:
    """The correlation of the filters' output with each input: half the gradient of `output_power`."""
    out = np.empty_like(filters)
    for f in range(stack.shape[1]):
        cross = np.complex64(complex(stack[2, f], stack[3, f]))
        out[0, f] = stack[0, f] * filters[0, f] + np.conj(cross) * filters[1, f]
        out[1, f] = cross * filters[0, f] + stack[1, f] * filters[1, f]
    return out


def loaded(stack: Float32, share: float) -> Float32:
    """With a share of each bin's power added to its diagonal, which keeps it invertible."""
    out = stack.copy()
    out[:2] += np.float32(share / 2) * (stack[0] + stack[1]) + np.float32(1e-15)
    return out


def normalised(stack: Float32) -> Float32:
    """Scaled so that each bin's diagonal has a mean of 1."""
    return stack * (2 / (stack[0] + stack[1] + np.float32(1e-30)))


def inverse(stack: Float32) -> Float32:
    first, second, real, imaginary = stack.astype(np.float64)
    adjugate = np.array([second, first, -real, -imaginary])
    return (adjugate / (first * second - real**2 - imaginary**2)).astype(np.float32)


def plane_wave(lead_phases: Float32) -> Float32:
    """The covariance of a far source whose phase at the second microphone leads by so much."""
    ones = np.ones_like(lead_phases)
    return np.array([ones, ones, np.cos(lead_phases), -np.sin(lead_phases)], np.float32)
