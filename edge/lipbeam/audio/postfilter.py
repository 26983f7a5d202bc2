"""A small recurrent network that removes what the linear filter leaves, on 20 ms frames."""

import hashlib
from os import PathLike
from pathlib import Path

import numpy as np
import onnxruntime
from scipy import fft

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER, Context, approach, either_fits
from lipbeam.audio.postfilter_inputs import N_BINS, STFT, NetworkInputs
from lipbeam.audio.stft import BLOCK
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.shipped import MAX_MODEL_BYTES, SHIPPED_POST_FILTER

FORMAT_VERSION = "1"
DOUBT_GAIN = 0.45  # -7 dB: higher loses fewer words, and lets more of the room through with them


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


def least_gains(context: Context) -> Float32:
    """Floors for the two gains while the lips speak and the beam cannot say which output is theirs.

    The network would guess, and a wrong guess cuts words. There is no floor under echo, or if neither output fits.
    """
    first = context.talker_by_lips + context.talker_by_place
    second = context.remainder_by_lips + context.remainder_by_place
    speaking = context.face_seen * context.speech**2 * (1 - context.far_end_active)
    floor = DOUBT_GAIN * speaking * either_fits(first, second)
    return np.array([floor * min(2 * context.remainder_share, 1), floor * context.remainder_share], np.float32)


class PostFilter:
    delay = BLOCK

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        self._network = open_network(Path(path or SHIPPED_POST_FILTER))
        self._inputs = NetworkInputs()
        self._state = np.zeros(self._network.get_inputs()[-1].shape, np.float32)
        self._frames = np.zeros((1, N_SIGNALS, 2 * BLOCK), np.float32)
        self._tail = np.zeros(BLOCK, np.float32)
        self._bypass = 1.0

    def __call__(self, signals: Float32, context: Context) -> Float32:
        self._frames[0, :, :BLOCK] = self._frames[0, :, BLOCK:]
        self._frames[0, :, BLOCK:] = signals
        spectra = STFT.spectrum(self._frames)
        features, known = self._inputs(spectra, np.array([context], np.float32))
        parts, self._state = self._network.run(None, {"features": features, "context": known, "state": self._state})
        gains = parts.view(np.complex64).reshape(N_BINS, 2)
        gains.real += np.maximum(least_gains(context) - np.maximum(gains.real, 0), 0)
        # With every voice wanted and no echo to remove, the microphone passes untouched.
        self._bypass = approach(self._bypass, context.hear_all * (1 - context.far_end_active))
        if self._bypass:
            gains += self._bypass * (1 - gains)
        kept = gains[:, 0] * spectra[0, TALKER] + gains[:, 1] * spectra[0, REMAINDER]
        frame = fft.irfft(kept) * STFT.window
        out, self._tail = self._tail + frame[:BLOCK], frame[BLOCK:]
        return out
