"""The post-filter's network, and its export to ONNX.

A GRU reads the features pooled into bands, with the lips and the beam's account of itself, and gives each
band hints. A tiny layer, shared by all bins, joins those to each bin's own features. Out come two gains for
each bin: on the linear filter's output, and on the remainder.
"""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from lipbeam.audio.postfilter import FORMAT_VERSION, checksum
from lipbeam.audio.postfilter_inputs import N_CONTEXT, N_FEATURES
from lipbeam.audio.stft import N_BINS

N_BANDS = 40
BIN_WIDTH, BAND_WIDTH, STATE_WIDTH = 16, 8, 144  # as wide as 1 MB allows


def band_shapes() -> Tensor:
    """(N_BANDS, N_BINS) triangles that sum to 1 in every bin: one bin wide at first, then ever wider."""
    centres = np.arange(N_BANDS) + (N_BINS - N_BANDS) * np.linspace(0, 1, N_BANDS) ** 3.5
    return torch.tensor(np.array([np.interp(np.arange(N_BINS), centres, row) for row in np.eye(N_BANDS)])).float()


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spread = nn.Buffer(band_shapes().T.contiguous())
        self.pool = nn.Buffer(band_shapes() / band_shapes().sum(1, keepdim=True))
        self.read_band = nn.Linear(N_FEATURES, 2 * BIN_WIDTH)
        self.sum_up_band = nn.Linear(2 * BIN_WIDTH, BAND_WIDTH)
        self.read_bands = nn.Linear(N_BANDS * BAND_WIDTH, STATE_WIDTH)
        self.read_context = nn.Linear(N_CONTEXT, STATE_WIDTH)
        self.gru = nn.GRU(STATE_WIDTH, STATE_WIDTH)
        self.tell_bands = nn.Linear(STATE_WIDTH, N_BANDS * BAND_WIDTH)
        self.hint = nn.Linear(2 * BAND_WIDTH, BIN_WIDTH + 4)
        self.read_bin = nn.Linear(N_FEATURES, BIN_WIDTH, bias=False)
        self.decide_bin = nn.Linear(BIN_WIDTH, 4, bias=False)

    def forward(self, features: Tensor, context: Tensor, state: Tensor, bins: Tensor | slice) -> tuple[Tensor, Tensor]:
        """Frames run over time, and within one time over the lanes of a batch.

        features: (N_BINS, n_frames, N_FEATURES)
        context:  (n_frames, N_CONTEXT)
        state:    (1, n_lanes, STATE_WIDTH)
        Returns (4, n_bins, n_frames) for the chosen `bins`, which `gains_from` reads, and the next state.
        """
        n_frames, n_lanes = context.shape[0], state.shape[1]
        pooled = (self.pool @ features.flatten(1)).view(-1, N_FEATURES)
        bands = self.sum_up_band(self.read_band(pooled).relu_()).view(N_BANDS, n_frames, BAND_WIDTH)
        summary = (self.read_bands(bands.transpose(0, 1).flatten(1)) + self.read_context(context)).relu_()
        memory, state = self.gru(summary.view(-1, n_lanes, STATE_WIDTH), state)
        told = self.tell_bands(memory.view(n_frames, STATE_WIDTH) + summary).view(n_frames, N_BANDS, BAND_WIDTH)
        hints, leanings = self.hint(torch.cat([told.transpose(0, 1), bands], 2)).split(BIN_WIDTH, 2)
        spread = self.spread[bins]
        thoughts = torch.addmm(self.read_bin(features[bins]).flatten(1), spread, hints.flatten(1)).relu_()
        raw = self.decide_bin(thoughts.view(-1, n_frames, BIN_WIDTH))
        raw = torch.addmm(raw.flatten(1), spread, leanings.flatten(1)).view(-1, n_frames, 4)
        return raw.permute(2, 0, 1).contiguous(), state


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
        raw, state = self.network(features, context, state, slice(None))
        talker, real, imaginary = gains_from(raw)
        return torch.cat([talker, 0 * talker, real, imaginary], 1), state


def export(network: Network, path: Path) -> None:
    example = (torch.zeros(N_BINS, 1, N_FEATURES), torch.zeros(1, N_CONTEXT), torch.zeros(1, 1, STATE_WIDTH))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            OneFrame(network).eval(),
            example,
            path,
            input_names=["features", "context", "state"],
            output_names=["gains", "next_state"],
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load(path)
    placeholder = "?" * 64
    onnx.helper.set_model_props(model, {"lipbeam_format": FORMAT_VERSION, "sha256": placeholder})
    content = model.SerializeToString()
    path.write_bytes(content.replace(placeholder.encode(), checksum(content, placeholder).encode()))
