"""A virtual sound card: a private PulseAudio server with a null sink for each wire."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

CARD_RATE = 48_000
# What is played to a wire is recorded from it. Each is also an ALSA device of that name, both ways.
WIRES = ("mic", "speaker", "uplink", "downlink")
Result = TypeVar("Result")


def wait_for(condition: Callable[[], Result], timeout_s: float, what: str) -> Result:
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}")
        time.sleep(0.02)
    return result


class Pulse:
    def __init__(self, home: Path) -> None:
        self._socket = home / "server"
        self.settings = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PULSE_SERVER": f"unix:{self._socket}"}
        self.environment = {**os.environ, **self.settings}
        device = "pcm.{0} {{ type asym; capture.pcm {{ type pulse; device {0}.monitor }} playback.pcm {{ type pulse; device {0} }} }}\n"  # noqa: E501
        (home / ".asoundrc").write_text("".join(map(device.format, WIRES)))
        self.start()

    def start(self) -> None:
        sink = f"module-null-sink rate={CARD_RATE} channels=2 format=s16le norewinds=1 sink_name="
        modules = [*(sink + wire for wire in WIRES), f"module-native-protocol-unix socket={self._socket}"]
        self._socket.unlink(missing_ok=True)
        self._server = subprocess.Popen(
            ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={m}" for m in modules)],
            env=self.environment,
            stderr=subprocess.DEVNULL,
        )
        wait_for(self._socket.exists, 10, "PulseAudio")

    def stop(self) -> None:
        self._server.kill()
        self._server.wait()

    def connect(self, wire: str, other: str) -> None:
        """What is played to `wire` is also heard on `other`, a little later."""
        link = [f"source={wire}.monitor", f"sink={other}", "adjust_time=0", "latency_msec=60"]
        subprocess.run(
            ["pactl", "load-module", "module-loopback", *link], env=self.environment, check=True, capture_output=True
        )

    def suspend(self, wire: str, suspended: bool) -> None:
        """Nothing flows on a suspended wire, as on a USB link whose host is idle."""
        subprocess.run(["pactl", "suspend-sink", wire, str(int(suspended))], env=self.environment, check=True)
