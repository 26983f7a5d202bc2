"""What the post-filter is trained to do: keep every word, be clean, and be quiet in pauses."""

import torch
from torch import Tensor
from torch.nn import functional

from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam_tools.postfilter.lanes import CHUNK_FRAMES
from lipbeam_tools.postfilter.network import gains_from

SPAN_FRAMES = 10  # words are judged kept or lost 100 ms at a time
UNIT_POWER = BLOCK * N_BINS  # of a frame of sound whose samples have a power of 1
# The terms, against the plain squared error's weight of 1.
RELATIVE_WEIGHT = 0.4  # error in dB: makes easy scenes, such as a lone talker, clean as well
HUSH_WEIGHT = 0.08  # more makes pauses quieter, and clips more onsets
MIN_KEPT = 0.6  # of a loud span's amplitude
ONSET_WEIGHT, ONSET_SPANS = 1.0, 2  # the further price of losing the start of a word
EXCUSED_WEIGHT = 0.1  # of a voice that the decision wrongly kept: more teaches the network to doubt the decision
# The loss looks at one bin from each of these groups, and so costs a third. The voice's strongest bins all count.
BIN_STARTS = torch.tensor([*range(20), *range(20, 40, 2), *range(40, 80, 4), *range(80, N_BINS - 1, 8)])
BIN_COUNTS = BIN_STARTS.diff(append=torch.tensor([N_BINS]))


def by_span(per_frame: Tensor) -> Tensor:
    """(n_frames,) -> (n_lanes, n_spans)"""
    return per_frame.view(-1, CHUNK_FRAMES // SPAN_FRAMES, SPAN_FRAMES).mean(2)


def loss_of(
    raw: Tensor, spectra: Tensor, excused: Tensor, wanted_power: Tensor, lost_weight: float, doubt: Tensor
) -> Tensor:
    """spectra: (6, n_frames, n_bins), real and imaginary of talker, remainder and wanted; wanted_power: (n_lanes, 1)

    doubt: (n_frames,), the further cost of turning the voice down
    """
    talker, real, imaginary = gains_from(raw)
    talker_re, talker_im, rest_re, rest_im, wanted_re, wanted_im = spectra
    out_re = talker * talker_re + real * rest_re - imaginary * rest_im
    out_im = talker * talker_im + real * rest_im + imaginary * rest_re
    counts = BIN_COUNTS / UNIT_POWER
    wanted = by_span((wanted_re**2 + wanted_im**2) @ counts)
    shared = by_span((out_re * wanted_re + out_im * wanted_im) @ counts)
    error = by_span(((out_re - wanted_re) ** 2 + (out_im - wanted_im) ** 2) @ counts)
    blame = 1 - (1 - EXCUSED_WEIGHT) * by_span(excused)

    ducked = by_span(doubt) * (wanted - shared).clamp(min=0)
    squared = (blame * error + ducked) / (0.15 * wanted_power + 0.03 * (1 - wanted_power).abs() + 0.01)
    relative = blame.mean(1) * (error.mean(1) + 3e-4 * wanted.mean(1) + 6e-4).log()
    hush = blame * (wanted < 1e-3 * wanted_power + 1e-6) * (error + 1e-5).log()
    loud = wanted > 0.05 * wanted_power + 1e-4
    is_onset = functional.pad(~loud[:, :-ONSET_SPANS], (ONSET_SPANS, 0))
    lost = loud * (1 + ONSET_WEIGHT * is_onset) * (MIN_KEPT - shared / (wanted + 1e-6)).clamp(0, 1) ** 2
    return squared.mean() + RELATIVE_WEIGHT * relative.mean() + HUSH_WEIGHT * hush.mean() + lost_weight * lost.mean()
