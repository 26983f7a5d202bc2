"""Put the same source first in every bin: by the talker's silences (thesis 6.6, after Rivet), or by ear."""

import numpy as np
from scipy import ndimage

from lipbeam.kernel import Bool, Complex64, Complex128, Float32
from lipbeam.papers.demixing import demix, projected_back, swapped
from lipbeam.separation.iva import misordered_bands

SURE_MARGIN = 1.0  # the log ratio between the outputs' drops above which a bin decides alone
N_NEIGHBOURS = 129  # wider than a band that the talker's voice misses, or its unsure bins only vote for each other
N_BAND_BINS, N_BAND_PASSES = 257, 3  # a kilohertz of the room's frame: a voice's lows and highs come at different times


def output_powers(demixing: Complex128, spectra: Complex64) -> Float32:
    return np.abs(demix(projected_back(demixing), spectra)) ** 2 + np.float32(1e-20)


def turns(powers: Float32) -> Float32:
    """(n_frames, n_bins): when the first output leads, with a mean of 0 and a length of 1 in each bin."""
    lead = powers[0] / powers.sum(0)
    lead -= lead.mean(0)
    return lead / (np.linalg.norm(lead, axis=0) + np.float32(1e-9))


def agreement(lead: Float32, votes: Float32, n_bins: int) -> Float32:
    """Positive where a bin's outputs take turns as those of the `n_bins` around it do, each signed by its vote."""
    voted = lead * votes
    return (lead * (ndimage.uniform_filter1d(voted, n_bins, axis=1) - voted / n_bins)).sum(0)


def ordered_by_silence(demixing: Complex128, spectra: Complex64, silent: Bool) -> Complex128:
    """The talker is the output whose level drops most in the `silent` frames. An unsure bin follows its neighbours."""
    if silent.all() or not silent.any():
        return demixing
    powers = output_powers(demixing, spectra)
    # Means of logarithms: in a mean of powers, a few loud frames that were wrongly called silent outweigh the rest.
    ratios = np.log(powers[0]) - np.log(powers[1])
    margins = ratios.mean(0) - ratios[silent].mean(0)
    nearby = agreement(turns(powers), margins, N_NEIGHBOURS)
    return swapped(demixing, np.where(abs(margins) > SURE_MARGIN, margins, nearby) < 0)


def ordered_by_turns(demixing: Complex128, spectra: Complex64) -> Complex128:
    """Each bin follows the whole spectrum's turns, and then its own band's. This needs no pause."""
    powers = output_powers(demixing, spectra)
    n_frames, lead = powers.shape[1], turns(powers)
    misordered = misordered_bands(powers, np.full(n_frames, 1 / n_frames, np.float32))
    for _ in range(N_BAND_PASSES):
        misordered = agreement(lead, 1 - 2 * misordered.astype(np.float32), N_BAND_BINS) < 0
    return swapped(demixing, misordered)
