"""Keep each part running in a process of its own. One that fails or falls silent is killed and started again.

Parts are forked from a process that has loaded the kernels, so they share its memory and restart at once.
"""

import ctypes
import gc
import multiprocessing
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lipbeam.errors import LipbeamError
from lipbeam.service.wiring import shared

# The pause before a start grows with each failure: a mishap heals at once, and a device that stays away costs little.
MIN_PAUSE_S, MAX_PAUSE_S, PAUSE_GROWTH = 0.25, 5.0, 1.25
HEALED_S = 10.0  # of work, after which earlier failures are forgotten
FIRST_START_S = 30.0
SETTLED_BEATS = 300
PR_SET_PDEATHSIG, MCL_CURRENT, MCL_ONFAULT = 1, 1, 4
MAX_WORDS_BYTES = 1023
RTKIT = "org.freedesktop.RealtimeKit1"
# RealtimeKit's usual terms: below the sound server's 20, and a process that runs so long with no wait is ended.
RTKIT_PRIORITY, RTKIT_BURST_US = 10, 200_000

# It yields each time that it has made progress: None, or what is wrong that it can work around.
Work = Callable[[], Iterator[str | None]]


class Pulse(ctypes.Structure):
    """A part's vital signs, which every process can read."""

    _fields_ = (
        *((name, ctypes.c_double) for name in ("started_s", "first_beat_s", "beat_s")),
        *((name, ctypes.c_int) for name in ("pid", "n_starts", "is_resting")),
        *((name, ctypes.c_char * (MAX_WORDS_BYTES + 1)) for name in ("complaint", "last_words", "fault")),
    )


def packed(words: str) -> bytes:
    return words.encode(errors="replace")[:MAX_WORDS_BYTES].decode(errors="ignore").encode()


@dataclass
class Part:
    name: str
    load: Callable[[], Work]  # runs in the supervisor, once
    niceness: int = 0
    real_time_priority: int = 0  # for the parts that carry the sound
    is_vital: bool = False  # the service ends if it cannot start
    start_s: float = 2.0  # how long a restart may take, or twice the first start if that was slower
    silence_s: float = 1.0  # between two steps

    def __post_init__(self) -> None:
        self._pulse, self._told = shared(Pulse), ""
        self._work: Work | None = None
        self._patience_s: float | None = None
        self._pause_s = self._next_start_s = 0.0
        self._was_woken = False
        self._process: multiprocessing.process.BaseProcess | None = None

    @property
    def n_starts(self) -> int:
        return self._pulse.n_starts

    @property
    def beat_s(self) -> float:
        return self._pulse.beat_s

    @property
    def has_worked(self) -> bool:
        return self.beat_s > 0

    @property
    def is_working(self) -> bool:
        return self._pulse.pid > 0 and self.beat_s > self._pulse.started_s

    @property
    def is_resting(self) -> bool:
        return bool(self._pulse.is_resting)

    @property
    def fault(self) -> str:
        """Why it is not working."""
        return self._pulse.fault.decode(errors="replace")

    @property
    def trouble(self) -> str:
        return self.fault or self._pulse.complaint.decode(errors="replace")

    def report(self) -> dict[str, Any]:
        pid = self._pulse.pid or None
        return {"pid": pid, "working": self.is_working, "starts": self.n_starts, "fault": self.trouble}

    def loaded(self) -> Work:
        self._work = self._work or self.load()
        return self._work

    def start(self) -> None:
        pulse, work = self._pulse, self.loaded()
        gc.freeze()  # a collection in a part would copy every shared page, and take its time
        pulse.last_words, pulse.started_s = b"", time.monotonic()
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=[work, os.getpid()])
        self._process.start()
        pulse.pid, pulse.n_starts = self._process.pid, pulse.n_starts + 1

    def rest(self) -> None:
        """Be loaded, but stay stopped until woken."""
        self.loaded()
        self.stop()
        self._pulse.is_resting, self._pulse.fault, self._pulse.complaint, self._told = True, b"", b"", ""

    def wake(self) -> None:
        self._pulse.is_resting, self._was_woken, self._pause_s = False, True, 0.0
        self.start()

    def tend(self) -> None:
        pulse, now_s = self._pulse, time.monotonic()
        if self._patience_s is None and self.is_working:
            self._patience_s = max(self.start_s, 2 * (pulse.first_beat_s - pulse.started_s))
        start_deadline_s = pulse.started_s + (self._patience_s or FIRST_START_S)
        if self._process is None:
            if self.n_starts and not self.is_resting and now_s > self._next_start_s:
                self.start()
        elif self._process.exitcode is not None:
            self._failed(pulse.last_words or packed(f"it crashed ({self._process.exitcode})."))
        elif now_s > (self.beat_s + self.silence_s if self.is_working else start_deadline_s):
            self._failed(b"it stopped responding.")
        elif self.is_working:
            pulse.fault = b""
        if (self.has_worked or self._was_woken) and (trouble := self.trouble) != self._told:
            print(f"lipbeam: {self.name}{f': {trouble}' if trouble else ' works again.'}", file=sys.stderr)
            self._told = trouble

    def stop(self) -> None:
        """No part holds anything that needs saving, and the kernel closes its devices."""
        if self._process:
            self._process.kill()
            self._process.join(0.2)  # one that is stuck in a driver must not hold up the rest
        self._process, self._pulse.pid = None, 0

    def _failed(self, fault: bytes) -> None:
        self.stop()
        pulse = self._pulse
        was_healed = self.beat_s > pulse.started_s + HEALED_S
        self._pause_s = MIN_PAUSE_S if was_healed else min(max(PAUSE_GROWTH * self._pause_s, MIN_PAUSE_S), MAX_PAUSE_S)
        self._next_start_s = time.monotonic() + self._pause_s
        pulse.fault, pulse.complaint = fault, b""

    def _run(self, work: Work, parent: int) -> None:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # an orphan would send on, with no one to mute it
        if os.getppid() != parent:
            return
        for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to all, and the supervisor answers
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.nice(self.niceness)
        pulse, told = self._pulse, None
        try:
            for n, complaint in enumerate(work()):
                if n == 0:
                    pulse.first_beat_s = time.monotonic()
                if n == 0 and self.real_time_priority:
                    go_real_time(self.real_time_priority)
                if n == SETTLED_BEATS and not self.real_time_priority:
                    ctypes.CDLL(None).malloc_trim(0)  # gives back what only the start needed
                if complaint != told:
                    pulse.complaint, told = packed(complaint or ""), complaint
                pulse.beat_s = time.monotonic()
        except (LipbeamError, OSError, ImportError) as error:
            pulse.last_words = packed(str(error))


def go_real_time(priority: int) -> None:
    """As far as the system allows. Pages are locked as they are used, so that none is read from the card again."""
    ctypes.CDLL(None).mlockall(MCL_CURRENT | MCL_ONFAULT)
    try:
        for thread in Path("/proc/self/task").iterdir():  # ALSA's plugin for a sound server has one of its own
            os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(priority))
    except PermissionError:
        ask_realtime_kit()


def ask_realtime_kit() -> None:
    """A desktop grants its users real time only through this. The sound does not wait for the answer."""
    pid, place = str(os.getpid()), (RTKIT, "/" + RTKIT.replace(".", "/"), RTKIT)
    request = ["busctl", "--system", "call", *place, "MakeThreadRealtimeWithPID", "ttu", pid, pid, str(RTKIT_PRIORITY)]
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_RTTIME, (RTKIT_BURST_US, RTKIT_BURST_US))
        subprocess.Popen(request, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def tell_systemd(news: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto(news.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
