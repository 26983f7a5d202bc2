"""A progress bar in seconds of input."""

import sys
from pathlib import Path

from tqdm import tqdm

from lipbeam.kernel import announce_compiling


def progress_bar(path: Path, duration_s: float | None, wanted: bool) -> tqdm:
    """Shown only on a terminal, where compiling is announced too."""
    if wanted and sys.stderr.isatty():
        announce_compiling()
    layout = "{l_bar}{bar}| {n:.0f}/{total:.0f} s, {remaining} left" if duration_s else "{desc}: {n:.0f} s"
    return tqdm(desc=path.name, total=duration_s, bar_format=layout, disable=None if wanted else True, leave=False)


def advance(bar: tqdm, time_s: float) -> None:
    bar.update(min(time_s, bar.total or time_s) - bar.n)
