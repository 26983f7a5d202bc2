"""Answer requests for the status."""

import fcntl
import json
import math
import os
import socket
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lipbeam.errors import LipbeamError
from lipbeam.service.state import state_folder, status_socket
from lipbeam.service.supervisor import Part
from lipbeam.service.wiring import STATES, TIME_BIN_S, Wiring

TICK_S = 0.05
RATE_TICKS = 40  # behind the frame rate


def decibels(power: float) -> float:
    return round(10 * math.log10(power + 1e-10), 1)


class Reporter:
    """It also holds the lock that keeps a second service from starting."""

    def __init__(self, wiring: Wiring, parts: Sequence[Part]) -> None:
        self._wiring, self._parts = wiring, parts
        self._frame_counts: deque[tuple[float, int]] = deque([(time.monotonic(), 0)], RATE_TICKS)
        state_folder().mkdir(parents=True, exist_ok=True)
        self._lock = (state_folder() / "lock").open("w")
        try:
            fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise LipbeamError("the service is running already; see `lipbeam status`.") from None
        status_socket().unlink(missing_ok=True)
        self._server = socket.create_server(str(status_socket()), family=socket.AF_UNIX)
        self._server.settimeout(TICK_S)
        status_socket().chmod(0o666)

    def tick(self) -> None:
        """Wait a moment for someone to ask."""
        self._frame_counts.append((time.monotonic(), self._wiring.meters.n_frames))
        with suppress(OSError), self._server.accept()[0] as asker:
            asker.send(json.dumps(self._status()).encode(), socket.MSG_DONTWAIT)

    def _status(self) -> dict[str, Any]:
        meters, (since_s, n_frames) = self._wiring.meters, self._frame_counts[0]
        n_within = np.cumsum(meters.block_times)
        fps = (meters.n_frames - n_frames) / (time.monotonic() - since_s)
        return {
            "muted": self._wiring.mute.muted or meters.host_muted,
            "state": STATES[meters.state].value,
            "room_db": decibels(meters.room_power),
            "voice_db": decibels(meters.voice_power),
            "far_end_db": decibels(meters.far_end_power),
            "gain_db": meters.gain_db,
            "faces": meters.n_faces if fps else 0,
            "speech": meters.speech,
            "fps": fps,
            "frames": meters.n_frames,
            "host_listens": meters.host_listens,
            "delay_ms": 1e3 * meters.delay_s,
            "drift_ppm": 1e6 * meters.drift,
            "slips": meters.n_call_slips + meters.n_speaker_slips,
            "load": meters.load,
            "block_ms": 1e3 * TIME_BIN_S * (int(np.searchsorted(n_within, 0.999 * n_within[-1])) + 1),
            "blocks": meters.n_blocks,
            "overruns": meters.n_overruns,
            "played_s": time.monotonic() - meters.origin_s if meters.origin_s else None,
            "pid": os.getpid(),
            "parts": {
                part.name: {"pid": part.pid, "working": part.is_working, "starts": part.n_starts, "fault": part.fault}
                for part in self._parts
            },
        }
