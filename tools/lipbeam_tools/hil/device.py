"""The device under test, reached over SSH. Its user needs sudo without a password."""

import json
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lipbeam_tools.hil.pulse import wait_for

FOLDER = "${LIPBEAM_STATE:-/run/lipbeam}/hil"  # in memory, and readable by the service
START_S = 300


class Device:
    def __init__(self, host: str, ssh_options: Sequence[str], scratch: Path) -> None:
        shared = ["ControlMaster=auto", f"ControlPath={scratch}/ssh", "ControlPersist=20", "BatchMode=yes"]
        self._ssh = ["ssh", *ssh_options, *(f"-o{option}" for option in shared), "--", host]

    def start(self, command: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        return subprocess.Popen([*self._ssh, command], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True)

    def run(self, command: str, content: bytes = b"") -> str:
        result = subprocess.run([*self._ssh, command], input=content, capture_output=True, timeout=START_S)
        if result.returncode:
            raise ChildProcessError(f"`{command}` failed on the device: {result.stderr.decode(errors='replace')}")
        return result.stdout.decode()

    def put(self, path: Path) -> str:
        """Returns its path on the device."""
        there = f"{self.run(f'sudo mkdir -p {FOLDER} && echo {FOLDER}').strip()}/{path.name}"
        self.run(f"sudo tee {shlex.quote(there)} >/dev/null", path.read_bytes())
        return there

    def status(self) -> dict[str, Any]:
        """Empty while the service is down."""
        return json.loads(self.run("lipbeam status --json || echo {}"))

    def restart(self, options: str = "") -> None:
        self.run(f"sudo systemctl set-environment LIPBEAM_OPTIONS={shlex.quote(options)}")
        self.run("sudo systemctl restart lipbeam")
        wait_for(lambda: self.status().get("played_s"), START_S, "the service")

    def restore(self, muted: bool) -> None:
        self.run(f"sudo lipbeam mute {'on' if muted else 'off'}; sudo rm -rf {FOLDER}")
        self.restart()

    def memory_mb(self) -> float:
        status = self.status()
        pids = [status["pid"], *(part["pid"] for part in status["parts"].values())]
        return pss_mb(self.run(f"sudo cat {' '.join(f'/proc/{pid}/smaps_rollup' for pid in pids)}"))

    def temperature_c(self) -> float | None:
        found = self.run("cat /sys/class/thermal/thermal_zone0/temp || true")
        return int(found) / 1000 if found else None

    def throttling(self) -> int | None:
        """The firmware's flags for low voltage and a lowered clock, now or since boot."""
        found = self.run("sudo vcgencmd get_throttled || true").partition("=")[2]
        return int(found, 16) if found else None


def pss_mb(reports: str) -> float:
    """The sum of the proportional set sizes in some processes' smaps_rollup."""
    return sum(map(int, re.findall(r"^Pss: +(\d+)", reports, re.MULTILINE))) * 1024 / 1e6
