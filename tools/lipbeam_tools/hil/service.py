"""`lipbeam run` as a child process on the virtual sound card, for tests and benchmarks."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self

import numpy as np

from lipbeam.errors import LipbeamError
from lipbeam.service.remote import ask, name_for
from lipbeam_tools.hil.pulse import Pulse, wait_for
from lipbeam_tools.hil.wires import Player, Recorder

LIPBEAM = (sys.executable, "-m", "lipbeam")
COLD_START_S = 300


class Service:
    def __init__(self, pulse: Pulse, folder: Path, profile: str, *options: str | Path, **settings: str) -> None:
        """`profile` is TOML. `settings` go into the environment."""
        self._pulse, self._folder, self.log = pulse, folder, folder / "log"
        (folder / "profile.toml").write_text(profile)
        places = {"LIPBEAM_STATE": str(folder), "LIPBEAM_PROFILE": str(folder / "profile.toml")}
        self.environment = pulse.environment | places | settings
        self._command = [*LIPBEAM, "run", "--microphones", "mic", "--output", "uplink", *options]

    def __enter__(self) -> Self:
        self.started_s = time.monotonic()
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=self.environment, stderr=log)
        wait_for(lambda: self.process.poll() is not None or self._is_ready(), COLD_START_S, "the service")
        if self.process.returncode is not None:
            raise ChildProcessError(self.log.read_text())
        return self

    def _is_ready(self) -> bool:
        """One that has just been killed may still answer for a moment."""
        return bool((status := self.status()).get("played_s")) and status["pid"] == self.process.pid

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait(10)

    def status(self) -> dict[str, Any]:
        """Empty while it does not answer."""
        try:
            return ask(name_for(self._folder), "status")
        except LipbeamError:
            return {}

    def command(self, *arguments: str) -> str:
        return subprocess.check_output([*LIPBEAM, *arguments], env=self.environment, text=True)

    def play(self, microphones: np.ndarray) -> np.ndarray:
        """Send a scene through the card as its video starts, which is just after the service has. Gives the call."""
        player = Player("mic", microphones, self.environment)
        with Recorder("uplink.monitor", self.environment) as call:
            time.sleep(max(-self.status()["played_s"], 0))
            player.start().wait()
            time.sleep(0.3)
        return call.sound()
