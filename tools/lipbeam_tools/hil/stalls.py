"""Notice when this computer itself stands still, as a virtual machine does while its host is busy.

A virtual sound card stands still with it, and slips. The watchers outrank every part of the service, so no load that
the service makes can pass for a stall. Where they may not take that rank they see nothing, and nothing is excused.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import pytest

PRIORITY = 90
NAP_S, STALL_S = 0.002, 0.01  # a stall is as long as a block


def watch(core: int) -> None:
    """Print the length of each stall of one core, for as long as the parent lives."""
    os.sched_setaffinity(0, {core})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    parent = os.getppid()
    while os.getppid() == parent:
        asleep_s = time.monotonic()
        time.sleep(NAP_S)
        if (stall_s := time.monotonic() - asleep_s - NAP_S) > STALL_S:
            os.write(1, f"{stall_s}\n".encode())  # in one piece, since all watchers share the file


@cache
def watchers() -> tuple[IO[bytes], list[subprocess.Popen[bytes]]]:
    """Their log, and one for each core. They take a moment to start, so they stay until this process ends."""
    log = NamedTemporaryFile()  # noqa: SIM115
    commands = [[sys.executable, "-m", __name__, str(core)] for core in os.sched_getaffinity(0)]
    return log, [subprocess.Popen(command, stdout=log, stderr=subprocess.DEVNULL) for command in commands]


def stalls_so_far_s() -> list[float]:
    return list(map(float, Path(watchers()[0].name).read_text().split()))


@contextmanager
def expected_to_fail_if_stalled() -> Iterator[None]:
    """For what rests on timing. Never for a check of mute or of the light, which must hold through any stall."""
    n_before = len(stalls_so_far_s())
    try:
        yield
    except (AssertionError, TimeoutError):
        if stalls_s := stalls_so_far_s()[n_before:]:
            pytest.xfail(f"this computer stood still {len(stalls_s)} times, for up to {1e3 * max(stalls_s):.0f} ms")
        raise


if __name__ == "__main__":
    watch(int(sys.argv[1]))
