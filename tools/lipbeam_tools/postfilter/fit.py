"""Fit the post-filter's network to the examples. An interrupted run goes on from its last checkpoint."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER
from lipbeam.audio.network import N_STATE
from lipbeam.media.output import whole_or_nothing
from lipbeam_tools.postfilter.doubts import columns
from lipbeam_tools.postfilter.lanes import CHUNK_FRAMES, Lanes
from lipbeam_tools.postfilter.loss import BIN_COUNTS, BIN_STARTS, loss_of
from lipbeam_tools.postfilter.network import Network
from lipbeam_tools.postfilter.soap import Soap

N_SHARDS, SHARD_LANES = 2, 8  # each shard of a batch has a thread: PyTorch shares out such small arrays badly
# Batches take turns. Steps that follow one another in the same scenes would learn those, and forget the rest.
N_BATCHES = 12
LEARNING_RATE, WARM_UP_STEPS = 6e-3, 100
# Each schedule is a row of shares of the main run, and a row of values. A short second run then leans toward keeping.
END = 1.15
RATES = ((0, 1, 1.01, END), (1, 0, 0.12, 0))
# First learn to separate; then, with that in hand, to lose fewer of the talker's words.
LOST_WEIGHTS = ((0.3, 0.8, 0.9, 1, 1.01), (10, 40, 120, 120, 300))
# Then learn not to hedge: where the sound may all be one voice, a gain of a half is the least error and sounds worst.
DOUBT_WEIGHTS = ((0.8, 0.82), (0, 1.5))
ALONE_WEIGHTS = ((1, 1.01), (3, 7))  # the like, for a talker who is alone: most calls are so, and few of the scenes
(KEEP_REMAINDER,) = columns("keep_remainder")
CHECKPOINT_STEPS = 500


class Shard:
    def __init__(self, paths: list[Path], seed: list[int]) -> None:
        self._rng = np.random.default_rng(seed)
        self._lanes, self._state = Lanes(paths, SHARD_LANES, self._rng), torch.zeros(SHARD_LANES, N_STATE)

    def loss(self, network: Network, progress: float) -> Tensor:
        context, spectra, is_excused, wanted_power, is_alone, fresh = zip(*next(self._lanes), strict=True)
        bins = BIN_STARTS + torch.from_numpy(self._rng.integers(BIN_COUNTS.numpy()))
        state = self._state.detach() * ~torch.tensor(fresh)[:, None]
        features, contexts = torch.from_numpy(self._lanes.features), torch.from_numpy(np.concatenate(context))
        raw, self._state = network(features, contexts, state, bins)
        sampled = np.concatenate(
            [frames[:, [TALKER, REMAINDER, N_SIGNALS]].take(bins.numpy(), 2) for frames in spectra]
        )
        parts = torch.view_as_real(torch.from_numpy(sampled)).permute(1, 3, 0, 2).flatten(0, 1)
        excused = torch.from_numpy(np.concatenate(is_excused)).float()
        schedules = LOST_WEIGHTS, DOUBT_WEIGHTS, ALONE_WEIGHTS
        lost_weight, doubt_weight, alone_weight = (float(np.interp(progress, *schedule)) for schedule in schedules)
        doubt = doubt_weight * contexts[:, KEEP_REMAINDER]
        doubt += alone_weight * torch.tensor(is_alone).repeat_interleave(CHUNK_FRAMES)
        return loss_of(raw, parts, excused, torch.tensor(wanted_power)[:, None], lost_weight, doubt)

    def gradients(self, network: Network, progress: float) -> tuple[Tensor, ...]:
        return torch.autograd.grad(self.loss(network, progress), list(network.parameters()))


def fit_network(paths: list[Path], n_steps: int, checkpoint: Path) -> Network:
    """`n_steps` are those of the main run."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network, first = Network(), 0
    optimiser = Soap(network.parameters())
    if checkpoint.exists():
        first, weights, moments = torch.load(checkpoint)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    batches = [[Shard(paths, [first, turn, n]) for n in range(N_SHARDS)] for turn in range(N_BATCHES)]
    with ThreadPoolExecutor(N_SHARDS, initializer=torch.set_flush_denormal, initargs=(True,)) as threads:
        for step in trange(first, round(END * n_steps), desc="fitting", disable=None, leave=False):
            jobs = [threads.submit(shard.gradients, network, step / n_steps) for shard in batches[step % N_BATCHES]]
            for weight, *gradients in zip(network.parameters(), *(job.result() for job in jobs), strict=True):
                weight.grad = torch.stack(gradients).mean(0)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
            optimiser.descend(LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, float(np.interp(step / n_steps, *RATES))))
            if (step + 1) % CHECKPOINT_STEPS == 0:
                with whole_or_nothing(checkpoint) as partial:
                    torch.save((step + 1, network.state_dict(), optimiser.state_dict()), partial)
    torch.set_flush_denormal(False)  # or it would stay on for whatever the caller computes next
    return network
