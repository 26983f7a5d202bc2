"""Break things in the middle of a call, and measure how long the call suffers."""

import time
from collections.abc import Iterator

import numpy as np
import pytest

from lipbeam.audio.stft import BLOCK, RATE
from lipbeam_tools.hil.desk import Desk
from lipbeam_tools.hil.device import Device
from lipbeam_tools.hil.pulse import wait_for
from lipbeam_tools.hil.results import Results
from lipbeam_tools.hil.wires import Recorder, levels_db

SILENT_DB = -85


@pytest.fixture
def call(device: Device, desk: Desk) -> Iterator[Recorder]:
    device.restart()
    wait_for(lambda: device.status()["sending"] != "silent", 10, "the first look for a face")
    with desk.performing(0.05 * np.random.default_rng(0).standard_normal((40 * RATE, 2))):
        time.sleep(1)
        with desk.call() as recorder:
            yield recorder


def silent_s(call: Recorder) -> float:
    return float((levels_db(call.sound()) < SILENT_DB).sum() * BLOCK / RATE)


def test_killed_service(device: Device, call: Recorder, results: Results) -> None:
    pid = device.status()["pid"]
    device.run(f"sudo kill -KILL {pid}")
    wait_for(lambda: (now := device.status()).get("played_s") and now["pid"] != pid, 30, "a new service")
    wait_for(lambda: device.status()["sending"] != "silent", 10, "its first look for a face")
    time.sleep(0.5)
    results.plot("The service is killed, dB", BLOCK / RATE, {"call": levels_db(call.sound())})
    assert results.judge("Killed service: silence, s", silent_s(call), least=0.1, most=15)
    assert levels_db(call.sound())[-10] > SILENT_DB


def test_stalled_camera(device: Device, call: Recorder, results: Results) -> None:
    device.run(f"sudo kill -STOP {device.status()['parts']['vision']['pid']}")
    stalled_s, n_frames = time.monotonic(), device.status()["frames"]
    wait_for(lambda: device.status()["frames"] > n_frames, 20, "frames")
    assert results.judge("Stalled camera: frames again after, s", time.monotonic() - stalled_s, most=5)
    assert results.judge("Stalled camera: silence, s", silent_s(call), most=0.02)


def test_loaded_cpu(device: Device, call: Recorder, results: Results) -> None:
    before = device.status()
    device.run("for _ in $(seq $((2 * $(nproc)))); do timeout 5 sh -c 'while :; do :; done' & done; wait")
    ended_s = time.monotonic()
    wait_for(lambda: device.status()["fps"] > 10, 20, "frames")
    assert results.judge("Loaded CPU: frames again after, s", time.monotonic() - ended_s, most=3)
    assert results.judge("Loaded CPU: overruns", device.status()["overruns"] - before["overruns"], most=0)
    assert results.judge("Loaded CPU: silence, s", silent_s(call), most=0.05)
