"""Measure the live service on the virtual sound card."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.media.video import VideoFile
from lipbeam_tools.bench.material import Material
from lipbeam_tools.demo.face import write_pictures
from lipbeam_tools.hil.device import pss_mb
from lipbeam_tools.hil.pulse import Pulse, wait_for
from lipbeam_tools.hil.service import Service
from lipbeam_tools.hil.virtual.rig import STAND_INS
from lipbeam_tools.hil.wires import Player, Recorder, delay_ms
from lipbeam_tools.report import Report

N_STARTS = 9
WARM_S = 30  # by then the separator's history is full
DUPLEX = "[sound]\nloudspeaker = 'speaker'\n[call]\nfar_end = 'downlink'\n"
LIGHT = "[camera]\nsource = 'pi'\nwidth = 384\nfps = 15\n"
PLAIN_LOOPBACK = """
from lipbeam.devices.sound_card import *
mic, out = (find_device(*device)["index"] for device in (("mic", "Input"), ("uplink", "Output")))
stream = port_audio().open(48000, 2, pyaudio.paInt16, True, True, mic, out, frames_per_buffer=480)
print(flush=True)
while True:
    stream.write(stream.read(480, exception_on_overflow=False))
"""


def memory_mb(service: Service) -> float:
    pids = [service.process.pid, *(part["pid"] for part in service.status()["parts"].values())]
    return pss_mb("".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids))


def card_delay_ms(pulse: Pulse) -> float:
    """After a few seconds, in which a stream with no cushion slips to where it can stay."""
    time.sleep(4)
    with Recorder("mic.monitor", pulse.environment) as sent, Recorder("uplink.monitor", pulse.environment) as received:
        Player("mic", 0.03 * np.random.default_rng(0).standard_normal((RATE, 2)), pulse.environment).start().wait()
        time.sleep(0.2)
    return delay_ms(sent, received)


def starts(pulse: Pulse, folder: Path) -> Iterator[tuple[float, float, float]]:
    """The time to the first block, and the delay of the service and of a plain loopback."""
    write_pictures(folder / "empty.mp4", [np.zeros((120, 160, 3), np.uint8)] * 50)
    for _ in range(N_STARTS):
        with Service(pulse, folder, "", "--camera", folder / "empty.mp4") as service:
            status = service.status()
            first_s, own_ms = time.monotonic() - service.started_s - status["blocks"] / 100, card_delay_ms(pulse)
        with subprocess.Popen([sys.executable, "-c", PLAIN_LOOPBACK], env=pulse.environment, stdout=-1) as plain:
            wait_for(plain.stdout.readline if plain.stdout else bool, 10, "the loopback")
            yield first_s, own_ms, card_delay_ms(pulse)
            plain.kill()


def long_call(pulse: Pulse, folder: Path, material: Material, duration_s: float) -> list[float]:
    n_samples = round((WARM_S + duration_s + 5) * RATE)
    near = np.resize(material.microphones.astype(np.float32), (n_samples, 2))
    players = [Player("mic", near, pulse.environment), Player("downlink", near[::-1], pulse.environment)]
    with Service(pulse, folder, DUPLEX, "--camera", material.video) as service:
        time.sleep(max(-service.status()["played_s"], 0))
        for player in players:
            player.start()
        time.sleep(WARM_S)
        first_mb = memory_mb(service)
        time.sleep(duration_s)
        last, last_mb = service.status(), memory_mb(service)
    for player in players:
        player.stop()
    return [*(last[key] for key in ("blocks", "overruns", "slips", "block_ms")), 100 * last["load"], first_mb, last_mb]


def light_memory_mb(pulse: Pulse, folder: Path, material: Material) -> float:
    """With the Zero 2 W's camera settings, and the virtual device's camera looking at a face."""
    np.save(folder / "view.npy", next(VideoFile(material.video).frames())[1])
    players = [
        Player(wire, material.microphones[: 2 * WARM_S * RATE], pulse.environment) for wire in ("mic", "downlink")
    ]
    with Service(pulse, folder, DUPLEX + LIGHT, PYTHONPATH=str(STAND_INS)) as service:
        for player in players:
            player.start()
        time.sleep(WARM_S)
        for player in players:
            player.stop()
        return memory_mb(service)


def bench_live(material: Material, minutes: float, folder: Path, report: Report) -> None:
    pulse = Pulse(folder)
    try:
        header = ["First block, s", "Delay, ms", "Plain loopback's delay, ms"]
        report.table("start", "Starts of the service on a virtual sound card.", header, list(starts(pulse, folder)))
        pulse.connect("speaker", "mic")
        header = ["Blocks", "Overruns", "Slips", "99.9% of blocks, ms", "Audio load, %", "PSS, MB", "At the end"]
        caption = f"A call of {minutes:g} minutes, with a neighbour and an echo."
        report.table("call", caption, header, [long_call(pulse, folder, material, 60 * minutes)])
        report.table("light", "The lighter profile.", ["PSS, MB"], [[light_memory_mb(pulse, folder, material)]])
    finally:
        pulse.stop()
