"""Silence C libraries that talk on stderr and have no setting to stop that."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_lock = threading.Lock()
_saved: list[int] = []  # a copy of the real stderr for each block that is under way, in any thread


@contextmanager
def stderr_muted() -> Iterator[None]:
    with _lock, Path(os.devnull).open("w") as null:
        _saved.append(os.dup(_saved[0] if _saved else 2))
        os.dup2(null.fileno(), 2)
    try:
        yield
    finally:
        with _lock:
            saved = _saved.pop()
            if not _saved:
                os.dup2(saved, 2)
            os.close(saved)
