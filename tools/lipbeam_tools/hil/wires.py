"""Play to and record from PulseAudio or PipeWire devices, real or virtual, and line up what comes back."""

import subprocess
import threading
import time
from collections.abc import Mapping
from typing import Self

import numpy as np
import soxr
from scipy import fft

from lipbeam.audio.stft import BLOCK, RATE
from lipbeam_tools.hil.pulse import CARD_RATE, wait_for

RAW = ("--raw", "--format=s16le", f"--rate={CARD_RATE}", "--channels=2")
FRAME_BYTES = 4
PIECE, MAX_SLIP = RATE // 2, 3 * BLOCK


class Player:
    """Starts to play (n_samples, 2) at RATE."""

    def __init__(self, sink: str, sound: np.ndarray, environment: Mapping[str, str]) -> None:
        counts = np.rint(32767 * soxr.resample(sound, RATE, CARD_RATE).clip(-1, 1)).astype("<i2")
        command = ["pacat", f"--device={sink}", "--latency-msec=300", *RAW]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
        self._counts = counts.tobytes()

    def start(self, from_s: float = 0) -> Self:
        rest = self._counts[round(from_s * CARD_RATE) * FRAME_BYTES :]
        self._feeder = threading.Thread(target=self._process.communicate, args=[rest], daemon=True)
        self._feeder.start()
        return self

    def wait(self) -> None:
        self._feeder.join()

    def stop(self) -> None:
        self._process.kill()


class Recorder:
    """Records for as long as its block lasts, and notes the time of its first sample on the monotonic clock."""

    def __init__(self, source: str, environment: Mapping[str, str]) -> None:
        command = ["parec", f"--device={source}", "--latency-msec=20", *RAW]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, env=environment)
        self._content, self.origin_s = bytearray(), np.inf
        self._reader = threading.Thread(target=self._read)

    def __enter__(self) -> Self:
        self._reader.start()
        wait_for(lambda: len(self._content), 10, "the recording to start")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._reader.join()
        self._process.communicate()

    def counts(self) -> np.ndarray:
        """The first channel so far, as it came."""
        return np.frombuffer(self._content[: len(self._content) // FRAME_BYTES * FRAME_BYTES], "<i2")[::2]

    def sound(self) -> np.ndarray:
        return soxr.resample(self.counts() / 32767, CARD_RATE, RATE)

    def _read(self) -> None:
        while self._process.stdout and (piece := self._process.stdout.read(2**16)):
            self._content += piece
            self.origin_s = min(self.origin_s, time.monotonic() - len(self._content) / FRAME_BYTES / CARD_RATE)


def lag_of(sound: np.ndarray, reference: np.ndarray, whitening: float = 0.5) -> float:
    """Where `reference` begins in `sound`, in samples, to a fraction of one. Whitening sharpens the peak."""
    size = fft.next_fast_len(len(sound) + len(reference), real=True)
    cross = fft.rfft(sound, size) * fft.rfft(reference, size).conj()
    cross /= np.abs(cross) ** whitening + 1e-12
    peak = int(fft.irfft(cross, size).argmax())
    near, bins = peak + np.linspace(-0.5, 0.5, 13), np.arange(0, len(cross), 1 + size // 2**15)
    best = near[(np.exp(2j * np.pi * np.outer(near, bins) / size) @ cross[bins]).real.argmax()]
    return float(best - size * (best > len(sound)))


def shifted(sound: np.ndarray, lag: float, n_samples: int) -> np.ndarray:
    """So many samples from `lag` on."""
    size = fft.next_fast_len(len(sound) + n_samples, real=True)
    return fft.irfft(fft.rfft(sound, size) * np.exp(2j * np.pi * fft.rfftfreq(size) * lag), size)[:n_samples]


def spliced(before: np.ndarray, after: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The start of one and the rest of the other, cut where that is most like `reference`."""
    cut = int(np.append(0, np.cumsum((before - after) * reference)).argmax())
    return np.concatenate([before[:cut], after[cut:]])


def aligned(sound: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """What in `sound` matches `reference`, piece by piece: clocks drift, and a sound server may slip a block."""
    wide = shifted(sound, lag_of(sound, reference) - MAX_SLIP, len(reference) + 2 * MAX_SLIP)
    pairs = [(wide[n : n + PIECE + 2 * MAX_SLIP], reference[n : n + PIECE]) for n in range(0, len(reference), PIECE)]
    lags, pieces = [float(MAX_SLIP)], []
    for near, wanted in pairs:
        lags.append(lag_of(near, wanted, whitening=0) if wanted.var() > 0.1 * reference.var() else lags[-1])
    for (near, wanted), last, own, following in zip(pairs, lags, lags[1:], [*lags[2:], lags[-1]], strict=False):
        piece = shifted(near, own, len(wanted))
        # A slip falls inside a piece, whose one end then belongs with its neighbour.
        if abs(last - own) > 1:
            piece = spliced(shifted(near, last, len(wanted)), piece, wanted)
        if abs(following - own) > 1:
            piece = spliced(piece, shifted(near, following, len(wanted)), wanted)
        pieces.append(piece)
    return np.concatenate(pieces)


def levels_db(sound: np.ndarray) -> np.ndarray:
    """Of each block."""
    return 10 * np.log10(sound[: len(sound) // BLOCK * BLOCK].reshape(-1, BLOCK).var(1) + 1e-10)


def delay_ms(sent: Recorder, received: Recorder) -> float:
    return 1e3 * (lag_of(received.sound(), sent.sound()) / RATE + received.origin_s - sent.origin_s)
