"""`lipbeam run`: start the parts, sound first, and tend them until told to stop."""

import importlib
import socket
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.engine.gate import Gate
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.service.audio import run_audio
from lipbeam.service.call import run_call
from lipbeam.service.control import listen, run_control
from lipbeam.service.estimator import run_estimator
from lipbeam.service.mute import stored_mute
from lipbeam.service.profile import Profile
from lipbeam.service.supervisor import Part, Work, tell_systemd
from lipbeam.service.warm import warm_audio, warm_estimator, warm_vision
from lipbeam.service.wiring import Wiring

if TYPE_CHECKING:
    from lipbeam.vvad.detector import LipModel

TICK_S = 0.02
FIRST_ATTEMPTS = 3  # a card may be busy for a moment
LEAD_S = 0.5  # before files that stand in for devices begin to play
MAX_INJECTED_S = 600


def read_injected(path: Path) -> Float32:
    from lipbeam.media.microphones import Microphones

    microphones = Microphones(path)
    if (microphones.file.duration_s or 0) > MAX_INJECTED_S:
        raise LipbeamError(f"{path} is longer than the {MAX_INJECTED_S // 60} minutes that can be injected.")
    return np.concatenate(list(microphones.pieces(RATE))).T.copy()


def run_panel(wiring: Wiring) -> Iterator[str]:
    from lipbeam.service import panel  # gpiozero belongs in no other process

    return panel.run_panel(wiring)


def load_audio(wiring: Wiring) -> Work:
    warm_audio(wiring.profile)
    return partial(run_audio, wiring)


def load_estimator(wiring: Wiring) -> Work:
    warm_estimator()
    return partial(run_estimator, wiring)


def load_vision(wiring: Wiring, load_model: Callable[[], "LipModel"]) -> Work:
    from lipbeam.service.camera import is_file_camera, is_pi_camera, run_vision

    model = load_model()
    if is_file_camera(wiring.profile):
        from lipbeam.media.video import VideoFile

        VideoFile(Path(wiring.profile.camera))
    elif is_pi_camera(wiring.profile):
        with suppress(ImportError):  # the part reports it
            importlib.import_module("lipbeam.devices.pi_camera")  # it takes seconds, which a restart does not have
    warm_vision(model)
    return partial(run_vision, wiring, model)


def load_page(wiring: Wiring) -> Work:
    from lipbeam.service.page import run_page

    return partial(run_page, wiring)


def plan(wiring: Wiring, load_model: Callable[[], "LipModel"], server: socket.socket) -> dict[str, Part]:
    """The parts in the order in which they start: the ways to mute come before the sound, and the sound next."""
    profile = wiring.profile
    has_panel = profile.button_pin is not None or profile.led_pins or profile.colour_leds or profile.hid
    parts: dict[str, Part] = {}
    wanted = [
        Part("control", lambda: partial(run_control, wiring, parts, server), silence_s=5),
        Part("panel", lambda: partial(run_panel, wiring)) if has_panel else None,
        Part("audio", partial(load_audio, wiring), real_time_priority=70),
        Part("call", lambda: partial(run_call, wiring), real_time_priority=69),
        Part("estimator", partial(load_estimator, wiring), niceness=10, silence_s=2),
        Part("vision", partial(load_vision, wiring, load_model), niceness=5, start_s=5, silence_s=1.5),
        Part("page", partial(load_page, wiring), niceness=15, silence_s=5) if profile.page_port else None,
    ]
    parts.update((part.name, part) for part in wanted if part)
    return parts


def tend(parts: Collection[Part], gate: Gate) -> None:
    time.sleep(TICK_S)
    for part in parts:
        part.tend()
    gate.is_stalled = not all(part.is_working for part in parts if part.real_time_priority)


def start_in_turn(parts: Collection[Part], gate: Gate) -> None:
    for part in parts:
        part.start()
        while part.real_time_priority and not part.has_worked:  # without sound there is no point in going on
            tend(parts, gate)
            if part.n_starts > FIRST_ATTEMPTS:
                raise LipbeamError(f"{part.name}: {part.fault}")
        tend(parts, gate)
    while not all(part.has_worked or part.fault for part in parts):
        tend(parts, gate)


def serve(profile: Profile, load_model: Callable[[], "LipModel"], injected: Path | None = None) -> None:
    if not profile.output:
        raise LipbeamError("name the device that the voice goes to, with --output or as call.output in the profile.")
    wiring, server = Wiring(profile, read_injected(injected) if injected else None), listen()
    gate, parts = wiring.gate, plan(wiring, load_model, server).values()
    gate.muted = bool(stored_mute())
    try:
        start_in_turn(parts, gate)
        wiring.meters.origin_s = time.monotonic() + LEAD_S
        for part in (part for part in parts if part.fault):
            print(f"lipbeam: running without {part.name} for now: {part.fault}", file=sys.stderr)
        print(f"lipbeam: sending to {profile.output}{', muted' * gate.muted}.", file=sys.stderr)
        tell_systemd("READY=1")
        while True:
            until_s = time.monotonic() + 1
            tell_systemd("WATCHDOG=1")
            while time.monotonic() < until_s:
                tend(parts, gate)
    except SystemExit:  # SIGTERM is how a service is asked to stop, and so is no failure
        tell_systemd("STOPPING=1")
    finally:
        for part in reversed(parts):
            part.stop()
