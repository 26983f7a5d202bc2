"""Keep each part running in a process of its own. One that fails or falls silent is killed and started again.

Parts are forked from a process that has loaded the kernels, so they share its memory and restart at once.
"""

import ctypes
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from lipbeam.errors import LipbeamError
from lipbeam.service.wiring import shared

PAUSE_S = 0.25  # before a new start: soon enough to recover, and no busy loop
FIRST_START_S = 30.0


class Pulse(ctypes.Structure):
    _fields_ = (("first_beat_s", ctypes.c_double), ("beat_s", ctypes.c_double), ("fault", ctypes.c_char * 1024))


@dataclass
class Part:
    """`work` yields each time that it has made progress."""

    name: str
    work: Callable[[], Iterator[None]]
    niceness: int = 0
    real_time_priority: int = 0
    start_s: float = 2.0  # how long a restart may take, or twice the first start if that was slower
    silence_s: float = 1.0  # between two steps

    def __post_init__(self) -> None:
        self.n_starts, self.fault = 0, ""
        self._patience_s: float | None = None
        self._pulse, self._started_s, self._ended_s = shared(Pulse), 0.0, -PAUSE_S
        self._process: multiprocessing.process.BaseProcess | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def has_worked(self) -> bool:
        return self._pulse.beat_s > 0

    @property
    def is_working(self) -> bool:
        return self._process is not None and self._pulse.beat_s > self._started_s

    def tend(self) -> None:
        now_s = time.monotonic()
        if self._patience_s is None and self.is_working:
            self._patience_s = max(self.start_s, 2 * (self._pulse.first_beat_s - self._started_s))
        start_deadline_s = self._started_s + (self._patience_s or FIRST_START_S)
        if self._process is None:
            if now_s > self._ended_s + PAUSE_S:
                self._pulse.fault, self._started_s, self.n_starts = b"", now_s, self.n_starts + 1
                self._process = multiprocessing.get_context("fork").Process(target=self._run, args=[os.getpid()])
                self._process.start()
        elif self._process.exitcode is not None:
            self._failed(self._pulse.fault.decode(errors="replace") or f"it crashed ({self._process.exitcode}).")
        elif now_s > (self._pulse.beat_s + self.silence_s if self.is_working else start_deadline_s):
            self._failed("it stopped responding.")
        elif self.is_working and self.fault:
            self.fault = ""
            print(f"lipbeam: {self.name} works again.", file=sys.stderr)

    def stop(self) -> None:
        """No part holds anything that needs saving, and the kernel closes its devices."""
        if self._process:
            self._process.kill()
            self._process.join(0.2)  # one that is stuck in a driver must not hold up the rest
        self._process, self._ended_s = None, time.monotonic()

    def _failed(self, fault: str) -> None:
        self.stop()
        if fault != self.fault and self.has_worked:
            print(f"lipbeam: {self.name}: {fault}", file=sys.stderr)
        self.fault = fault

    def _run(self, parent: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.nice(self.niceness)
        try:
            for n, _ in enumerate(self.work()):
                if os.getppid() != parent:
                    return
                if n == 0:
                    self._pulse.first_beat_s = time.monotonic()
                if n == 0 and self.real_time_priority:
                    with suppress(PermissionError):
                        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(self.real_time_priority))
                self._pulse.beat_s = time.monotonic()
        except (LipbeamError, OSError, ImportError) as error:
            self._pulse.fault = str(error).encode()[: Pulse.fault.size - 1]


def tell_systemd(news: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto(news.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
