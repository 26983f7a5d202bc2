"""Ask the running service how it is, and put the answer in words."""

import json
import socket
from typing import Any

from lipbeam.errors import LipbeamError
from lipbeam.service.state import status_socket

TIMEOUT_S = 5


def ask_status() -> dict[str, Any]:
    try:
        with socket.socket(socket.AF_UNIX) as service:
            service.settimeout(TIMEOUT_S)
            service.connect(str(status_socket()))
            return json.load(service.makefile("rb"))
    except (OSError, ValueError) as error:
        raise LipbeamError(f"the service is not running: nothing answers at {status_socket()}.") from error


def in_words(status: dict[str, Any]) -> str:
    lines = [
        "MUTED" if status["muted"] else status["state"].capitalize(),
        "Levels:  room {room_db:.0f} dB, voice {voice_db:.0f} dB, far end {far_end_db:.0f} dB, gain {gain_db:+.0f} dB",
        "Camera:  {faces} face(s), speech {speech:.0%}, {fps:.0f} frames a second",
        "Call:    delay {delay_ms:.0f} ms, clocks {drift_ppm:+.0f} ppm apart, {slips} slip(s)"
        if status["host_listens"]
        else "Call:    nobody is listening",
        "Load:    {load:.0%} of a core for audio, 99.9% of blocks within {block_ms:.2f} ms",
        "Lost:    {overruns} of {blocks} blocks",
    ]
    faults = [f"Fault:   {name}: {part['fault']}" for name, part in status["parts"].items() if part["fault"]]
    return "\n".join([*(line.format(**status) for line in lines), *faults])
