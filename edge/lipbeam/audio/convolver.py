"""Long FIR filters with no delay of their own, by partitioned convolution."""

import numpy as np
from scipy import fft

from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam.kernel import Complex64, Float32, kernel

FADE_IN = np.linspace(0, 1, BLOCK, dtype=np.float32)


class BlockSpectra:
    """The spectra of a signal's last pairs of blocks, for overlap-save."""

    def __init__(self, n_channels: int, n_kept: int) -> None:
        self._pair = np.zeros((n_channels, 2 * BLOCK), np.float32)
        # Each spectrum is stored twice, so that the last n_kept always lie side by side.
        self._ring = np.zeros((2 * n_kept, n_channels, N_BINS), np.complex64)
        self._newest, self._n_kept = 0, n_kept

    def push(self, block: Float32) -> Complex64:
        """(n_channels, BLOCK) -> (n_kept, n_channels, N_BINS), newest first"""
        self._pair[:, :BLOCK] = self._pair[:, BLOCK:]
        self._pair[:, BLOCK:] = block
        self._newest = (self._newest - 1) % self._n_kept
        self._ring[self._newest] = self._ring[self._newest + self._n_kept] = fft.rfft(self._pair)
        return self._ring[self._newest : self._newest + self._n_kept]


@kernel
def sum_of_products(spectra: Complex64, partitions: Complex64) -> Complex64:
    """Both (n_partitions, n_channels, N_BINS) -> (N_BINS,)"""
    out = np.zeros(N_BINS, np.complex64)
    for partition in range(len(partitions)):
        for channel in range(partitions.shape[1]):
            for f in range(N_BINS):
                out[f] += spectra[partition, channel, f] * partitions[partition, channel, f]
    return out


def partitioned(taps: Float32) -> Complex64:
    pieces = taps.reshape(len(taps), -1, BLOCK).swapaxes(0, 1)
    return np.ascontiguousarray(fft.rfft(pieces, 2 * BLOCK), np.complex64)


def filtered(spectra: Complex64, partitions: Complex64) -> Float32:
    return fft.irfft(sum_of_products(spectra, partitions))[BLOCK:]


class Convolver:
    """Filters each channel and adds them up. New taps fade in over one block."""

    def __init__(self, taps: Float32) -> None:
        """taps: (n_channels, a multiple of BLOCK)"""
        self._partitions = partitioned(taps)
        self._next: Complex64 | None = None
        self._spectra = BlockSpectra(len(taps), len(self._partitions))

    def change_to(self, taps: Float32) -> None:
        self._next = partitioned(taps)

    def __call__(self, block: Float32) -> Float32:
        """(n_channels, BLOCK) -> (BLOCK,)"""
        spectra = self._spectra.push(block)
        out = filtered(spectra, self._partitions)
        if self._next is not None:
            self._partitions, self._next = self._next, None
            out += FADE_IN * (filtered(spectra, self._partitions) - out)
        return out


class Delay:
    def __init__(self, n_channels: int, n_samples: int) -> None:
        self._held = np.zeros((n_channels, n_samples), np.float32)

    def __call__(self, block: Float32) -> Float32:
        joined = np.concatenate([self._held, block], axis=1)
        self._held = joined[:, block.shape[1] :]
        return joined[:, : block.shape[1]]
