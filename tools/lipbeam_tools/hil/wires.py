"""Play to and record from PulseAudio or PipeWire devices, real or virtual, and find the delay between them."""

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


def levels_db(sound: np.ndarray) -> np.ndarray:
    """Of each block."""
    return 10 * np.log10(sound[: len(sound) // BLOCK * BLOCK].reshape(-1, BLOCK).var(1) + 1e-10)


def delay_ms(sent: Recorder, received: Recorder) -> float:
    return 1e3 * (lag_of(received.sound(), sent.sound()) / RATE + received.origin_s - sent.origin_s)
