"""What the papers' methods share. Spectra are (2, n_frames, n_bins); a demixing is (n_bins, 2, 2)."""

import numpy as np

from lipbeam.kernel import Complex64, Complex128


def identity(n_bins: int) -> Complex128:
    return np.tile(np.eye(2, dtype=complex), (n_bins, 1, 1))


def demix(demixing: Complex128, spectra: Complex64) -> Complex64:
    rows = demixing.astype(np.complex64).transpose(1, 2, 0)[:, :, None]
    return rows[:, 0] * spectra[0] + rows[:, 1] * spectra[1]


def block_covariances(spectra: Complex64, block_frames: int) -> Complex128:
    """(n_bins, n_blocks, 2, 2): equation 4.11, each bin scaled to a mean power of 1."""
    n_frames = spectra.shape[1]
    starts = np.linspace(0, n_frames, max(n_frames // block_frames, 2), endpoint=False).astype(int)
    blocks = np.array([[np.add.reduceat(a * b.conj(), starts) for b in spectra] for a in spectra], complex).T
    blocks = np.ascontiguousarray(blocks.swapaxes(2, 3))
    powers = np.trace(blocks, axis1=2, axis2=3).real.mean(1) / 2
    return blocks / (powers[:, None, None, None] + 1e-30) + 1e-6 * np.eye(2)


def whitened(covariances: Complex128) -> tuple[Complex128, Complex128]:
    """The whitening of each bin, and the covariances after it, with every block at the same power.

    Close microphones hear nearly the same, and a few loud blocks hold most of the cost: either stalls a gradient.
    """
    values, vectors = np.linalg.eigh(covariances.mean(1))
    whitening = (vectors / np.sqrt(values)[:, None]) @ vectors.conj().swapaxes(1, 2)
    white = whitening[:, None] @ covariances @ whitening[:, None]
    return whitening, 2 * white / np.trace(white, axis1=2, axis2=3).real[:, :, None, None]


def projected_back(demixing: Complex128) -> Complex128:
    """Each output scaled to be its source as the first microphone hears it."""
    (a, b), (c, d) = demixing.transpose(1, 2, 0)
    determinant = a * d - b * c
    first_row = np.array([d, -b]) * determinant.conj() / (abs(determinant) ** 2 + 1e-30)
    return demixing * first_row.T[:, :, None]


def swapped(demixing: Complex128, bins: np.ndarray) -> Complex128:
    """With the outputs exchanged wherever `bins` is true."""
    return np.where(np.reshape(bins, (-1, 1, 1)), demixing[:, ::-1], demixing)
