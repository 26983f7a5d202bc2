"""Put the talker first in every bin, from the frames where their lips are still (thesis 6.6, after Rivet)."""

import numpy as np
from scipy import ndimage

from lipbeam.kernel import Bool, Complex64, Complex128
from lipbeam.papers.demixing import demix, projected_back, swapped

SURE_MARGIN = 1.0  # the log ratio between the outputs' drops above which a bin decides alone
N_NEIGHBOURS = 9


def ordered_by_silence(demixing: Complex128, spectra: Complex64, silent: Bool) -> Complex128:
    """The talker is the output whose power drops most in the `silent` frames."""
    if not silent.any():
        return demixing
    powers = np.abs(demix(projected_back(demixing), spectra)) ** 2 + np.float32(1e-20)
    drops = np.log(powers.mean(1) / powers[:, silent].mean(1))
    margins = drops[0] - drops[1]
    # An unsure bin follows its neighbours: it is ordered so that its outputs take turns as theirs do.
    lead = powers[0] / powers.sum(0)
    lead -= lead.mean(0)
    lead /= np.linalg.norm(lead, axis=0) + 1e-9
    nearby = ndimage.uniform_filter1d(lead * margins, N_NEIGHBOURS, axis=1) - lead * margins / N_NEIGHBOURS
    return swapped(demixing, np.where(abs(margins) > SURE_MARGIN, margins, (lead * nearby).sum(0)) < 0)
