"""`lipbeam run`: start the parts, sound first, and tend them until told to stop."""

import gc
import importlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.service.audio import run_audio
from lipbeam.service.call import run_call
from lipbeam.service.estimator import run_estimator
from lipbeam.service.profile import Profile
from lipbeam.service.reporter import Reporter
from lipbeam.service.supervisor import Part, tell_systemd
from lipbeam.service.warm import warm_audio, warm_estimator, warm_vision
from lipbeam.service.wiring import Wiring

if TYPE_CHECKING:
    from lipbeam.vvad.detector import LipModel

FIRST_ATTEMPTS = 3  # a card may be busy for a moment
LEAD_S = 0.5  # before files that stand in for devices begin to play
MAX_INJECTED_S = 600


def read_injected(path: Path) -> Float32:
    from lipbeam.media.microphones import Microphones

    microphones = Microphones(path)
    if (microphones.file.duration_s or 0) > MAX_INJECTED_S:
        raise LipbeamError(f"{path} is longer than the {MAX_INJECTED_S // 60} minutes that can be injected.")
    return np.concatenate(list(microphones.pieces(RATE))).T.copy()


def run_panel(wiring: Wiring) -> Iterator[None]:
    from lipbeam.service import panel  # gpiozero belongs in no other process

    return panel.run_panel(wiring)


def parts_in_turn(wiring: Wiring, load_model: Callable[[], "LipModel"]) -> Iterator[tuple[Part, bool]]:
    """Each part once it can start, and whether there is any point in running without it."""
    profile = wiring.profile
    warm_audio(profile)
    yield Part("audio", partial(run_audio, wiring), real_time_priority=70), True
    yield Part("call", partial(run_call, wiring), real_time_priority=69), True
    if profile.button_pin is not None or profile.led_pins or profile.colour_leds or profile.hid:
        yield Part("panel", partial(run_panel, wiring)), False

    from lipbeam.service.camera import is_file_camera, is_pi_camera, run_vision

    model = load_model()
    if is_file_camera(profile):
        from lipbeam.media.video import VideoFile

        VideoFile(Path(profile.camera))
    elif is_pi_camera(profile):
        with suppress(ImportError):  # the part reports it
            importlib.import_module("lipbeam.devices.pi_camera")  # it takes seconds, which a restart does not have
    warm_estimator()
    warm_vision(model)
    yield Part("estimator", partial(run_estimator, wiring), niceness=10, silence_s=2), False
    yield Part("vision", partial(run_vision, wiring, model), niceness=5, start_s=5, silence_s=1.5), False
    if profile.page_port:
        from lipbeam.service.page import run_page

        yield Part("page", partial(run_page, wiring), niceness=15, silence_s=5), False


def tend(parts: list[Part], reporter: Reporter) -> None:
    for part in parts:
        part.tend()
    reporter.tick()


def serve(profile: Profile, load_model: Callable[[], "LipModel"], injected: Path | None = None) -> None:
    if not profile.output:
        raise LipbeamError("name the device that the voice goes to, with --output or as call.output in the profile.")
    wiring = Wiring(profile, read_injected(injected) if injected else None)
    parts: list[Part] = []
    reporter = Reporter(wiring, parts)
    try:
        for part, is_vital in parts_in_turn(wiring, load_model):
            gc.freeze()  # a collection in a part would copy every shared page, and take its time
            parts.append(part)
            part.tend()
            while is_vital and not part.has_worked:
                tend(parts, reporter)
                if part.n_starts > FIRST_ATTEMPTS:
                    raise LipbeamError(f"{part.name}: {part.fault}")
        while not all(part.has_worked or part.fault for part in parts):
            tend(parts, reporter)
        wiring.meters.origin_s = time.monotonic() + LEAD_S
        for part in (part for part in parts if part.fault):
            print(f"lipbeam: running without {part.name} for now: {part.fault}", file=sys.stderr)
        print(f"lipbeam: sending to {profile.output}{', muted' * wiring.mute.muted}.", file=sys.stderr)
        tell_systemd("READY=1")
        while True:
            until_s = time.monotonic() + 1
            tell_systemd("WATCHDOG=1")
            while time.monotonic() < until_s:
                tend(parts, reporter)
    except SystemExit:  # SIGTERM is how a service is asked to stop, and so is no failure
        tell_systemd("STOPPING=1")
    finally:
        for part in reversed(parts):
            part.stop()
