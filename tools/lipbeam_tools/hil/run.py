"""Run the hardware tests, and write their JUnit file and report."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from lipbeam.errors import LipbeamError
from lipbeam_tools.hil.results import Results

SUITE = Path(__file__).with_name("suite")
# The screen's offset is measured before any face is shown, and faults come last.
FILES = ("test_injected.py", "test_acoustic.py", "test_faults.py")


@dataclass
class Settings:
    """It is also the plug-in that hands itself to the suite, and collects the outcomes."""

    results: Results
    host: str | None
    ssh_options: str
    fault: str | None
    loudspeakers: str = ""
    from_device: str = ""
    to_device: str = ""

    def __post_init__(self) -> None:
        self.outcomes: dict[str, str] = {}

    def __hash__(self) -> int:
        return id(self)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[SETTINGS] = self

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            excuse = getattr(report, "wasxfail", None)
            self.outcomes[report.head_line or report.nodeid] = f"failed, but {excuse}" if excuse else report.outcome


SETTINGS = pytest.StashKey[Settings]()


def usb_end(kind: str) -> str:
    """The desktop's source or sink that is the device."""
    rows = subprocess.check_output(["pactl", "list", "short", kind], text=True).splitlines()
    names = [row.split()[1] for row in rows if "lipbeam" in row and ".monitor" not in row]
    if len(names) != 1:
        raise LipbeamError(f"this computer has {len(names)} lipbeam sound {kind}; plug in one device, over USB.")
    return names[0]


def run_suite(out: Path, host: str | None, ssh_options: str, fault: str | None, only: str) -> None:
    for program in ("ssh", "pactl", "ffplay" if host else "pulseaudio"):
        if not shutil.which(program):
            raise LipbeamError(f"{program} is not installed; docs/hil.md lists what the hardware tests need.")
    if host and fault:
        raise LipbeamError("a fault can be built only into the virtual device.")
    settings = Settings(Results(out, f"Hardware tests: {host or 'a virtual device'}"), host, ssh_options, fault)
    if host:
        settings.from_device, settings.to_device = usb_end("sources"), usb_end("sinks")
        settings.loudspeakers = subprocess.check_output(["pactl", "get-default-sink"], text=True).strip()
        if settings.loudspeakers == settings.to_device:
            raise LipbeamError("the device is this computer's default output; make that the two loudspeakers.")
    own = ["-c", "/dev/null", f"--rootdir={SUITE}", f"--confcutdir={SUITE}", "-p", "no:cacheprovider"]
    options = ["-v", "--tb=short", "--no-header", f"--junitxml={out / 'junit.xml'}", "-k", only]
    status = pytest.main([*own, *options, *(str(SUITE / name) for name in FILES)], [settings])
    settings.results.save(settings.outcomes)
    if status:
        raise LipbeamError("the device did not pass.")
