"""The mute file, which outlives the service: one byte. Anything but a clear "open" means muted."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

OPEN, MUTED = b"0", b"1"
FIRST_PASSED_DESCRIPTOR = 3


def state_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return Path(os.environ.get("LIPBEAM_STATE") or state / "lipbeam")


@contextmanager
def opened(flags: int) -> Iterator[int]:
    """By its name each time, since the file may have been replaced."""
    if os.environ.get("LISTEN_FDNAMES") == "muted":  # systemd has opened it where this user could not
        yield FIRST_PASSED_DESCRIPTOR
        return
    path = Path(os.environ.get("LIPBEAM_MUTE") or state_folder() / "muted")
    if flags & os.O_CREAT:
        path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, flags, 0o644)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def stored_mute() -> bool | None:
    """None if there is no file."""
    try:
        with opened(os.O_RDONLY) as descriptor:
            return os.pread(descriptor, 1, 0) != OPEN
    except FileNotFoundError:
        return None
    except OSError:
        return True


def store_mute(muted: bool) -> None:
    with opened(os.O_WRONLY | os.O_CREAT) as descriptor:
        os.pwrite(descriptor, MUTED if muted else OPEN, 0)
        os.fsync(descriptor)
