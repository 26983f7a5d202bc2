"""A small recurrent network that removes what the linear filter leaves, on 20 ms frames."""

import math
from os import PathLike
from pathlib import Path

import numpy as np

from lipbeam.audio.comfort import ComfortNoise
from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER, Context, approach
from lipbeam.audio.least_gain import LeastGain
from lipbeam.audio.most_gain import MostGain
from lipbeam.audio.network import open_network
from lipbeam.audio.postfilter_inputs import N_CONTEXT, STFT, NetworkInputs, context_row
from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam.audio.transform import to_frames, to_spectra
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Complex64, Float32, kernel
from lipbeam.shipped import SHIPPED_POST_FILTER

SETTLING_BLOCKS = 50
WINDOW = STFT.window


@kernel
def apply_gains(gains: Float32, spectra: Complex64, bypass: float, out: Complex64) -> None:
    """Add to `out`. gains: (N_BINS, 4), real and imaginary on the talker's output, then on the remainder"""
    passed, weighed = np.float32(bypass), np.float32(1 - bypass)
    for f in range(N_BINS):
        talker, remainder = spectra[TALKER, f], spectra[REMAINDER, f]
        kept = complex(gains[f, 0], gains[f, 1]) * talker + complex(gains[f, 2], gains[f, 3]) * remainder
        out[f] += passed * (talker + remainder) + weighed * kept


@kernel
def slide(signals: Float32, last: Float32, frames: Float32) -> None:
    """Join each signal's last block to its new one, under the window."""
    for row in range(N_SIGNALS):
        for n in range(BLOCK):
            frames[row, n], frames[row, BLOCK + n] = last[row, n] * WINDOW[n], signals[row, n] * WINDOW[BLOCK + n]
            last[row, n] = signals[row, n]


@kernel
def overlap(frame: Float32, tail: Float32, out: Float32) -> None:
    for n in range(BLOCK):
        out[n], tail[n] = tail[n] + frame[n] * WINDOW[n], frame[BLOCK + n] * WINDOW[BLOCK + n]


class PostFilter:
    delay = BLOCK

    def __init__(self, path: str | PathLike[str] | None = None, strength_db: float | None = None) -> None:
        """No sound is turned down by more than `strength_db`, apart from the echo that the canceller removes."""
        if strength_db is not None and not strength_db >= 0:
            raise LipbeamError(f"the strength is {strength_db:g}; give the most that may be taken away, from 0 dB up.")
        self._network = open_network(Path(path or SHIPPED_POST_FILTER))
        self._least_bypass = 10 ** (-(math.inf if strength_db is None else strength_db) / 20)
        self._spectra, self._kept = np.zeros((N_SIGNALS, N_BINS), np.complex64), np.zeros(N_BINS, np.complex64)
        self._frame, self._out = np.zeros((1, 2 * BLOCK), np.float32), np.zeros(BLOCK, np.float32)
        self._row = np.zeros((1, N_CONTEXT), np.float32)
        self.reset()

    def reset(self) -> None:
        self._inputs, self._comfort, self._least_gain = NetworkInputs(), ComfortNoise(), LeastGain()
        self._last, self._frames = (np.zeros((N_SIGNALS, n), np.float32) for n in (BLOCK, 2 * BLOCK))
        self._tail, self._bypass = np.zeros(BLOCK, np.float32), 1.0
        self._n_hearing_all, self._most_gain = 0, MostGain()
        self._network.reset()

    def __call__(self, signals: Float32, context: Context) -> Float32:
        spectra, kept, self._row[0] = self._spectra, self._kept, context_row(context)
        slide(signals, self._last, self._frames)
        to_spectra(self._frames, spectra)
        self._inputs(spectra[None], self._row, self._network.features)
        if not context.hear_all and self._n_hearing_all > SETTLING_BLOCKS:
            self._network.reset()  # or it would go on keeping the voices that it has come to know
        self._n_hearing_all = self._n_hearing_all + 1 if context.hear_all else 0
        gains = self._network(self._row, context)
        if (most := self._most_gain(context)) < 1:
            gains *= most
        # With no echo to remove, the room's share of the microphone passes untouched.
        self._bypass = min(approach(self._bypass, 1 - context.may_hold_echo), context.room_share)
        bypass, level = max(self._bypass, self._least_bypass), self._inputs.level
        self._comfort(level, 1 - bypass, kept)
        apply_gains(gains, spectra, bypass, kept)
        self._least_gain(spectra, context, level, self._inputs.noise, kept)
        to_frames(kept[None], self._frame)
        overlap(self._frame[0], self._tail, self._out)
        return self._out
