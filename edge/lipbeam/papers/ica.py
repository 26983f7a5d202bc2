"""Independent component analysis in each bin: the front end of Liu, Wang and Jackson (2.2)."""

import numpy as np

from lipbeam.kernel import Complex64, Complex128, Float32, kernel
from lipbeam.papers.demixing import demix, swapped
from lipbeam.separation.hermitian import loaded, normalised
from lipbeam.separation.iva import misordered_bands, remainder_of, talker_filter

N_ITERATIONS = 25


@kernel
def laplacian_covariance(spectra: Complex64, filters: Complex64, floors: Float32) -> Float32:
    """Sum x x^H / |y| over time, for the output y of `filters`, as a (4, n_bins) stack."""
    out = np.zeros((4, spectra.shape[2]), np.float32)
    for t in range(spectra.shape[1]):
        for f in range(spectra.shape[2]):
            first, second = spectra[0, t, f], spectra[1, t, f]
            output = filters[0, f] * first + filters[1, f] * second
            weight = 1 / (np.sqrt(output.real**2 + output.imag**2) + floors[f])
            cross = first * np.conj(second)
            out[0, f] += weight * (first.real**2 + first.imag**2)
            out[1, f] += weight * (second.real**2 + second.imag**2)
            out[2, f] += weight * cross.real
            out[3, f] += weight * cross.imag
    return out


def ica(spectra: Complex64) -> Complex128:
    """Outputs come at unit variance, as ICA leaves them, with the bins ordered by how their envelopes correlate."""
    spectra = np.ascontiguousarray(spectra)
    floors = 1e-3 * np.abs(spectra[0]).mean(0) + np.float32(1e-12)
    first = np.full((2, spectra.shape[2]), 0.5, np.complex64)
    for _ in range(N_ITERATIONS):
        stacks = (laplacian_covariance(spectra, filters, floors) for filters in (first, remainder_of(first)))
        first = talker_filter(*(loaded(normalised(stack), 1e-5) for stack in stacks))
    demixing = np.array([first, remainder_of(first)], complex).transpose(2, 0, 1)
    powers = np.abs(demix(demixing, spectra)) ** 2 + np.float32(1e-20)
    n_frames = powers.shape[1]
    misordered = misordered_bands(powers, np.full(n_frames, 1 / n_frames, np.float32))
    return swapped(demixing / np.sqrt(powers.mean(1).T)[:, :, None], misordered)
