"""What outlives the service or is reached from outside it: the mute switch, and the socket that gives the status."""

import os
from pathlib import Path

OPEN, MUTED = b"0", b"1"
FIRST_PASSED_DESCRIPTOR = 3


def state_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return Path(os.environ.get("LIPBEAM_STATE") or state / "lipbeam")


def status_socket() -> Path:
    return state_folder() / "status"


class MuteSwitch:
    """One byte in a file, which every process reads afresh. Anything but a clear "open" means muted."""

    def __init__(self) -> None:
        if os.environ.get("LISTEN_FDNAMES") == "muted":  # systemd has opened it where this user could not
            self._descriptor = FIRST_PASSED_DESCRIPTOR
            return
        path = Path(os.environ.get("LIPBEAM_MUTE") or state_folder() / "muted")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_bytes(OPEN)
        self._descriptor = os.open(path, os.O_RDWR)

    @property
    def muted(self) -> bool:
        return os.pread(self._descriptor, 1, 0) != OPEN

    def set(self, muted: bool) -> None:
        os.pwrite(self._descriptor, MUTED if muted else OPEN, 0)
        os.fsync(self._descriptor)
