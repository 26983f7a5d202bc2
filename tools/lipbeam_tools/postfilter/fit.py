"""Fit the post-filter's network to the examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam_tools.postfilter.lanes import CHUNK_FRAMES, Chunk, lane
from lipbeam_tools.postfilter.network import STATE_WIDTH, Network, gains_from

N_LANES = 16
WARM_UP_STEPS = 100
SPAN_FRAMES = 10  # words are judged kept or lost 100 ms at a time
UNIT_POWER = BLOCK * N_BINS  # of a frame of sound whose samples have a power of 1
# The loss's terms, against the plain squared error's weight of 1.
RELATIVE_WEIGHT = 0.4  # error in dB: makes easy scenes, such as a lone talker, clean as well
HUSH_WEIGHT = 0.06  # more makes pauses quieter, and clips more onsets
MIN_KEPT = 0.6  # of a loud span's amplitude
# The loss looks at one bin from each of these groups, and so costs a third. The voice's strongest bins all count.
BIN_STARTS = torch.tensor([*range(20), *range(20, 40, 2), *range(40, 80, 4), *range(80, N_BINS - 1, 8)])
BIN_COUNTS = BIN_STARTS.diff(append=torch.tensor([N_BINS]))


class Phase(NamedTuple):
    n_steps: int
    learning_rate: float
    lost_weight: float  # of the loss on words that come out too quiet
    tilt_share: float  # of scenes whose spectrum is tilted


# First learn to separate; then, with that in hand, to lose fewer of the talker's words.
PHASES = (Phase(18_000, 3e-3, 10, 0), Phase(4_500, 1.2e-3, 40, 0.5))


def spans(per_bin: Tensor) -> Tensor:
    """(n_bins, frames by time then lane) -> (n_spans, n_lanes) mean power per sample"""
    return per_bin.sum(0).view(CHUNK_FRAMES // SPAN_FRAMES, SPAN_FRAMES, -1).mean(1) / UNIT_POWER


def loss_of(raw: Tensor, spectra: Tensor, wanted_power: Tensor, lost_weight: float) -> Tensor:
    talker, real, imaginary = gains_from(raw)
    talker_re, talker_im, rest_re, rest_im, wanted_re, wanted_im = spectra
    out_re = talker * talker_re + real * rest_re - imaginary * rest_im
    out_im = talker * talker_im + real * rest_im + imaginary * rest_re
    wanted = spans(wanted_re**2 + wanted_im**2)
    shared = spans(out_re * wanted_re + out_im * wanted_im)
    error = spans((out_re - wanted_re) ** 2 + (out_im - wanted_im) ** 2)

    squared = error.mean(0) / (0.15 * wanted_power + 0.03 * (1 - wanted_power).abs() + 0.01)
    relative = (error.mean(0) + 5e-4 * wanted.mean(0) + 1e-3).log()
    hush = (wanted < 1e-3 * wanted_power + 1e-6) * (error + 3e-5).log()
    loud = wanted > 0.05 * wanted_power + 1e-4
    lost = loud * (MIN_KEPT - shared / (wanted + 1e-6)).clamp(0, 1) ** 2
    return squared.mean() + RELATIVE_WEIGHT * relative.mean() + HUSH_WEIGHT * hush.mean() + lost_weight * lost.mean()


def interleaved(arrays: Sequence[np.ndarray], axis: int) -> Tensor:
    """The lanes' arrays as one, whose frames run over time, and within one time over lanes."""
    return torch.from_numpy(np.stack(arrays, axis + 1)).flatten(axis, axis + 1)


def step_loss(network: Network, chunks: Sequence[Chunk], state: Tensor, lost_weight: float) -> tuple[Tensor, Tensor]:
    features, context, spectra, wanted_power, fresh = zip(*chunks, strict=True)
    state = state.detach() * ~torch.tensor(fresh)[:, None]
    bins = BIN_STARTS + (torch.rand(len(BIN_STARTS)) * BIN_COUNTS).long()
    raw, state = network(interleaved(features, 1), interleaved(context, 0), state, bins)
    sampled = interleaved([parts[:, bins.numpy()] for parts in spectra], 2) * BIN_COUNTS.sqrt()[:, None]
    return loss_of(raw, sampled, torch.tensor(wanted_power), lost_weight), state


def fit_phase(network: Network, paths: list[Path], phase: Phase) -> None:
    torch.manual_seed(0)
    matrices = [weight for weight in network.parameters() if weight.ndim == 2 and min(weight.shape) >= STATE_WIDTH]
    others = [weight for weight in network.parameters() if all(weight is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
    ]
    lanes = zip(*(lane(paths, phase.tilt_share, seed) for seed in range(N_LANES)), strict=True)
    state = torch.zeros(1, N_LANES, STATE_WIDTH)
    for step in trange(phase.n_steps, desc="fitting", disable=None, leave=False):
        loss, state = step_loss(network, next(lanes), state, phase.lost_weight)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        rate = phase.learning_rate * min((step + 1) / WARM_UP_STEPS, 1 - step / phase.n_steps)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()


def fit_network(paths: list[Path], effort: float) -> Network:
    torch.manual_seed(0)
    network = Network()
    for phase in PHASES:
        fit_phase(network, paths, phase._replace(n_steps=round(effort * phase.n_steps)))
    return network
