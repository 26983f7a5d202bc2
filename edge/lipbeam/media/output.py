"""Write files so that they appear whole or not at all, and never over an input."""

import errno
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lipbeam.errors import LipbeamError

NO_ROOM = {errno.ENOSPC: "is full", errno.EDQUOT: "is over your quota", errno.EFBIG: "takes no file so large"}


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """A failed write does not say which file it was for, and a job may be writing several."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def whole_or_nothing(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch path, alone in its folder, that becomes `path` if the block ends well."""
    if path.exists():
        if not path.is_file():
            raise LipbeamError(f"{path} is not an ordinary file; give a file name for the output.")
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise LipbeamError(f"{path} is also an input; give the output another name.")
    target = path.resolve()  # write through a link, not over it
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".lipbeam-", dir=target.parent)
    except OSError as error:
        raise LipbeamError(f"{path} cannot be written: {target.parent}: {error.strerror}.") from error
    with scratch as folder:
        partial = Path(folder, path.name)
        try:
            yield partial
        except OSError as error:
            if error.errno in NO_ROOM and Path(error.filename or partial).is_relative_to(folder):
                cause = f"the disk that holds {target.parent} {NO_ROOM[error.errno]}"
                raise LipbeamError(f"{path} cannot be written: {cause}.") from error
            raise
        partial.replace(target)
