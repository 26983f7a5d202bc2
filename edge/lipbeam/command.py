"""How both commands start, fail and stop."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from lipbeam.errors import LipbeamError


def unwind(number: int, _: object) -> None:
    """Stop by an exception, so that scratch files go."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a closing terminal sends two, and the second would cut that short
    sys.exit(128 + number)


def insist(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised during a fork or in a finaliser. A request to stop is then made again."""
    error = dropped.exc_value
    if not isinstance(error, SystemExit | KeyboardInterrupt):
        sys.__unraisablehook__(dropped)
        return

    def raise_again(*_: object) -> None:
        raise error

    signal.signal(signal.SIGALRM, raise_again)
    signal.setitimer(signal.ITIMER_REAL, 0.01)


def run(parser: argparse.ArgumentParser, arguments: Sequence[str] | None, extras: str) -> int:
    """Call the `job` that the arguments name. Bad input gives one line and the status 1."""
    options = parser.parse_args(arguments)
    # The matrices are small: BLAS's threads would only spin. This must come before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.unraisablehook = insist
    signal.signal(signal.SIGTERM, unwind)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, unwind)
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
