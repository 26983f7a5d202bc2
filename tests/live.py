"""What the tests of the running service share."""

import time
from contextlib import contextmanager

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam_tools.hil.pulse import wait_for
from lipbeam_tools.hil.stalls import expected_to_fail_if_stalled
from lipbeam_tools.hil.wires import Player, Recorder

RECOVERY_S = 3
NOISE = 0.03 * np.random.default_rng(0).standard_normal((60 * RATE, 2))
DUPLEX = "[sound]\nloudspeaker = 'speaker'\n[call]\nfar_end = 'downlink'\n"


@contextmanager
def noisy(service, wire="mic"):
    player = Player(wire, NOISE, service.environment).start()
    yield
    player.stop()


def recorded(service, duration_s, wire="uplink"):
    with Recorder(f"{wire}.monitor", service.environment) as recorder:
        time.sleep(duration_s)
    return recorder.counts()


def n_silent_blocks(counts):
    return int((~counts[: len(counts) // 480 * 480].reshape(-1, 480).any(1)).sum())


@expected_to_fail_if_stalled()
def wait_for_call(service):
    """Each stall leaves a gap, so amid many there is no unbroken sound to find."""
    wait_for(lambda: not n_silent_blocks(recorded(service, 0.2)), RECOVERY_S, "sound in the call")


def wait_for_frames(service):
    n_frames = service.status()["frames"]
    wait_for(lambda: service.status()["frames"] > n_frames + 2, RECOVERY_S, "frames")


def wait_for_first_look(service):
    wait_for(lambda: service.status()["sending"] != "silent", 4, "the first look for a face")


def pid_of(service, part):
    return service.status()["parts"][part]["pid"]
