"""The post-filter's network, and its export to ONNX.

A GRU reads the features pooled into bands, with the lips and the decision, and tells each band what is going on. Each
band then has a small memory of its own. A tiny layer, shared by all bins, joins the bands' hints to each bin's own
features. Out come two gains for each bin: on the linear filter's output, and on the remainder.

Arrays are (channels, frames, bins or bands), so that every layer is one large product of matrices.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from lipbeam.audio.network import BAND_WIDTH, BIN_WIDTH, MEMORY_WIDTH, N_BANDS, N_STATE, STATE_WIDTH
from lipbeam.audio.network_file import FORMAT_VERSION, checksum
from lipbeam.audio.postfilter_inputs import N_CONTEXT, N_FEATURES
from lipbeam.audio.stft import N_BINS
from lipbeam.kernel import Float32, kernel

GRU_NAMES = {"weight_ih_l0": "input", "weight_hh_l0": "state", "bias_ih_l0": "input_bias", "bias_hh_l0": "state_bias"}


def band_shapes() -> Tensor:
    """(N_BANDS, N_BINS) triangles that sum to 1 in every bin: one bin wide at first, then ever wider."""
    centres = np.arange(N_BANDS) + (N_BINS - N_BANDS) * np.linspace(0, 1, N_BANDS) ** 3.5
    return torch.tensor(np.array([np.interp(np.arange(N_BINS), centres, row) for row in np.eye(N_BANDS)])).float()


@kernel
def remember(rates: Float32, news: Float32, start: Float32) -> Float32:
    """h[t] = h[t-1] + rate[t] (new[t] - h[t-1]), along the middle axis of (n_rows, n_frames, N_BANDS)"""
    out = np.empty_like(news)
    for row in range(len(out)):
        for t in range(out.shape[1]):
            before = out[row, t - 1] if t else start[row]
            for band in range(N_BANDS):
                out[row, t, band] = before[band] + rates[row, t, band] * (news[row, t, band] - before[band])
    return out


@kernel
def remember_back(rates: Float32, news: Float32, start: Float32, out: Float32, slopes: Float32) -> Float32:
    """The gradients of `remember` for its rates and its news, from those for its output."""
    back = np.empty((2, *out.shape), np.float32)
    for row in range(len(out)):
        carried = np.zeros(N_BANDS, np.float32)
        for t in range(out.shape[1] - 1, -1, -1):
            before = out[row, t - 1] if t else start[row]
            for band in range(N_BANDS):
                slope = carried[band] + slopes[row, t, band]
                back[0, row, t, band] = slope * (news[row, t, band] - before[band])
                back[1, row, t, band] = slope * rates[row, t, band]
                carried[band] = slope - slope * rates[row, t, band]
    return back


class Remember(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *parts: Tensor) -> Tensor:
        rates, news, start = (part.detach().contiguous().numpy() for part in parts)
        ctx.arrays = rates, news, start, remember(rates, news, start)
        return torch.from_numpy(ctx.arrays[-1])

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        rates, news, start, out = ctx.arrays
        return *torch.from_numpy(remember_back(rates, news, start, out, slopes[0].contiguous().numpy())), None


class Mix(nn.Linear):
    """A linear layer on the first axis of (channels, n)."""

    def forward(self, input: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, input)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spread = nn.Buffer(band_shapes())
        self.pool = nn.Buffer((band_shapes() / band_shapes().sum(1, keepdim=True)).T.contiguous())
        self.read_band = Mix(N_FEATURES, 2 * BIN_WIDTH)
        self.sum_up_band = Mix(2 * BIN_WIDTH, BAND_WIDTH)
        self.read_bands = nn.Linear(N_BANDS * BAND_WIDTH, STATE_WIDTH)
        self.read_context = nn.Linear(N_CONTEXT, STATE_WIDTH)
        self.gru = nn.GRU(STATE_WIDTH, STATE_WIDTH, batch_first=True)
        self.tell_bands = nn.Linear(STATE_WIDTH, N_BANDS * BAND_WIDTH)
        self.rate, self.new = (Mix(2 * BAND_WIDTH, MEMORY_WIDTH) for _ in range(2))
        self.rate.bias.data = torch.linspace(-4, 2, MEMORY_WIDTH)  # from half a second to one frame
        self.hint, self.lean = (Mix(2 * BAND_WIDTH + MEMORY_WIDTH, width) for width in (BIN_WIDTH, 4))
        self.lean.bias.data = torch.tensor([2.0, -2, 0, 0])  # it starts by passing the beam
        self.read_bin = nn.Linear(N_FEATURES, BIN_WIDTH, bias=False)
        self.decide_bin = nn.Linear(BIN_WIDTH, 4, bias=False)

    def forward(self, features: Tensor, context: Tensor, state: Tensor, bins: Tensor | None) -> tuple[Tensor, Tensor]:
        """Frames run over the lanes of a batch, and within one lane over time.

        features: (N_FEATURES, n_frames, N_BINS)
        context:  (n_frames, N_CONTEXT)
        state:    (n_lanes, N_STATE)
        Returns (4, n_frames, n_bins) for the chosen `bins` or for all, which `gains_from` reads, and the next state.
        """
        n_frames, n_lanes = context.shape[0], state.shape[0]
        pooled = (features.view(-1, N_BINS) @ self.pool).view(N_FEATURES, -1)
        bands = self.sum_up_band(self.read_band(pooled).relu_())
        by_frame = bands.view(BAND_WIDTH, n_frames, N_BANDS).transpose(0, 1).flatten(1)
        summary = (self.read_bands(by_frame) + self.read_context(context)).relu_()
        thread, whole = self.gru(summary.view(n_lanes, -1, STATE_WIDTH), state[None, :, :STATE_WIDTH].contiguous())
        told = self.tell_bands(thread.reshape(n_frames, STATE_WIDTH) + summary).view(n_frames, BAND_WIDTH, N_BANDS)
        known = torch.cat([told.transpose(0, 1).flatten(1), bands])

        rates, news = (
            x.view(MEMORY_WIDTH * n_lanes, -1, N_BANDS) for x in (self.rate(known).sigmoid(), self.new(known))
        )
        start = state[:, STATE_WIDTH:].view(n_lanes, MEMORY_WIDTH, N_BANDS).transpose(0, 1).reshape(-1, 1, N_BANDS)
        memory = Remember.apply(rates, news, start[:, 0]) if self.training else start + rates * (news - start)
        known = torch.cat([known, memory.view(MEMORY_WIDTH, -1)])
        last = memory[:, -1].view(MEMORY_WIDTH, n_lanes, N_BANDS).transpose(0, 1).flatten(1)

        spread, chosen = (self.spread, features) if bins is None else (self.spread[:, bins], features[..., bins])
        own = (self.read_bin.weight @ chosen.flatten(1)).view(BIN_WIDTH * n_frames, -1)
        thoughts = torch.addmm(own, self.hint(known).view(-1, N_BANDS), spread).relu_()
        raw = (self.decide_bin.weight @ thoughts.view(BIN_WIDTH, -1)).view(4 * n_frames, -1)
        raw = torch.addmm(raw, self.lean(known).view(-1, N_BANDS), spread)
        return raw.view(4, n_frames, -1), torch.cat([whole[0], last], 1)


def gains_from(raw: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The real gain on the talker's output, and the real and imaginary gains on the remainder.

    The remainder may be passed in its own right, or turned against what leaked into the output.
    """
    talker, remainder, against, across = raw
    talker = talker.sigmoid()
    remainder = remainder.sigmoid()
    spare = talker * (1 - remainder)
    return talker, remainder + spare * against.tanh(), spare * across.tanh()


class OneFrame(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor, context: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        raw, state = self.network(features, context, state, None)
        talker, real, imaginary = gains_from(raw)
        return torch.cat([talker, 0 * talker, real, imaginary]).T, state


def stored_name(name: str) -> str:
    """PyTorch's name for a weight -> that in `lipbeam.audio.network`. Any other name stays."""
    if not name.startswith("network."):
        return name
    return "_".join(GRU_NAMES.get(part, part) for part in name.split(".")[1:] if part != "weight")


def export(network: Network, path: Path, notes: dict[str, str]) -> None:
    example = (torch.zeros(N_FEATURES, 1, N_BINS), torch.zeros(1, N_CONTEXT), torch.zeros(1, N_STATE))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            OneFrame(network).eval(),
            example,
            path,
            input_names=["features", "context", "state"],
            output_names=["gains", "next_state"],
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,  # which would rename and reorder the weights
        )
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        tensor.name = stored_name(tensor.name)
    for node in model.graph.node:
        node.input[:] = map(stored_name, node.input)
    placeholder = "?" * 64
    onnx.helper.set_model_props(model, {"lipbeam_format": FORMAT_VERSION, "sha256": placeholder, **notes})
    content = model.SerializeToString()
    path.write_bytes(content.replace(placeholder.encode(), checksum(content, placeholder).encode()))
