"""A small recurrent network that removes what the linear filter leaves, on 20 ms frames."""

import hashlib
from os import PathLike
from pathlib import Path

import numpy as np
import onnxruntime
from scipy import fft

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER, Context, approach
from lipbeam.audio.guard import WordGuard
from lipbeam.audio.postfilter_inputs import STFT, NetworkInputs, context_row
from lipbeam.audio.stft import BLOCK, N_BINS
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Complex64, Float32, kernel
from lipbeam.shipped import MAX_MODEL_BYTES, SHIPPED_POST_FILTER

FORMAT_VERSION = "1"


def open_network(path: Path) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise LipbeamError(f"{path} does not exist; give the .onnx file that `lipbeam-tools train` wrote.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise LipbeamError(f"{path} holds more than the {MAX_MODEL_BYTES >> 20} MB that a model may.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    content = path.read_bytes()
    try:
        network = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        notes = network.get_modelmeta().custom_metadata_map
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise LipbeamError(f"{path} is damaged or not a post-filter; copy or train it again.") from error
    if notes.get("lipbeam_format") != FORMAT_VERSION:
        raise LipbeamError(f"{path} is not a lipbeam post-filter of format {FORMAT_VERSION}.")
    if notes.get("sha256") != checksum(content, notes.get("sha256", "")):
        raise LipbeamError(f"{path} is damaged: it fails its checksum; copy or train it again.")
    return network


def checksum(content: bytes, stored: str) -> str:
    """Of the file without the checksum that it holds. ONNX itself would run on damaged weights."""
    return hashlib.sha256(content.replace(stored.encode(), b"")).hexdigest()


@kernel
def apply_gains(gains: Float32, spectra: Complex64, bypass: float, out: Complex64) -> None:
    """gains: (N_BINS, 4), real and imaginary on the talker's output, then on the remainder"""
    passed, weighed = np.float32(bypass), np.float32(1 - bypass)
    for f in range(N_BINS):
        talker, remainder = spectra[TALKER, f], spectra[REMAINDER, f]
        kept = complex(gains[f, 0], gains[f, 1]) * talker + complex(gains[f, 2], gains[f, 3]) * remainder
        out[f] = passed * (talker + remainder) + weighed * kept


@kernel
def slide(signals: Float32, window: Float32, last: Float32, frames: Float32) -> None:
    """Join each signal's last block to its new one, under the window."""
    for row in range(N_SIGNALS):
        for n in range(BLOCK):
            frames[row, n], frames[row, BLOCK + n] = last[row, n] * window[n], signals[row, n] * window[BLOCK + n]
            last[row, n] = signals[row, n]


class PostFilter:
    delay = BLOCK

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        self._network = open_network(Path(path or SHIPPED_POST_FILTER))
        # The network reads and writes these arrays in place.
        self._features, self._context, self._state = (
            np.zeros(entry.shape, np.float32) for entry in self._network.get_inputs()
        )
        self._gains, self._next_state = np.zeros((N_BINS, 4), np.float32), self._state.copy()
        self._binding, wrap = self._network.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
        for name, array in (("features", self._features), ("context", self._context), ("state", self._state)):
            self._binding.bind_ortvalue_input(name, wrap(array))
        for name, array in (("gains", self._gains), ("next_state", self._next_state)):
            self._binding.bind_ortvalue_output(name, wrap(array))
        self.reset()

    def reset(self) -> None:
        self._inputs, self._guard = NetworkInputs(), WordGuard()
        self._last, self._frames = (np.zeros((N_SIGNALS, n), np.float32) for n in (BLOCK, 2 * BLOCK))
        self._kept, self._tail = np.zeros(N_BINS, np.complex64), np.zeros(BLOCK, np.float32)
        self._state[:], self._bypass = 0, 1.0

    def __call__(self, signals: Float32, context: Context) -> Float32:
        slide(signals, STFT.window, self._last, self._frames)
        spectra = fft.rfft(self._frames)
        self._context[0] = context_row(context)
        self._inputs(spectra[None], self._context, self._features)
        self._network.run_with_iobinding(self._binding)
        self._state[:] = self._next_state
        # With no echo to remove, the room's share of the microphone passes untouched.
        self._bypass = min(approach(self._bypass, 1 - context.may_hold_echo), context.room_share)
        apply_gains(self._gains, spectra, self._bypass, self._kept)
        self._guard(spectra, context, self._kept)
        frame = fft.irfft(self._kept)
        frame *= STFT.window
        out, self._tail = self._tail + frame[:BLOCK], frame[BLOCK:]
        return out
