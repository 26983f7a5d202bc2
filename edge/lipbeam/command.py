"""How both commands start, fail and stop."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from lipbeam.errors import LipbeamError


def run(parser: argparse.ArgumentParser, arguments: Sequence[str] | None, extras: str) -> int:
    """Call the `job` that the arguments name. Bad input gives one line and the status 1."""
    options = parser.parse_args(arguments)
    # The matrices are small: BLAS's threads would only spin. This must come before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwinds, so scratch files go
    try:
        options.job(options)
    except (LipbeamError, OSError) as error:
        print(f"{parser.prog}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"{parser.prog}: {error.name} is not installed; it comes with lipbeam's {extras} extra.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
