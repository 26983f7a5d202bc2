"""A scene from files, through the installed service in real time, and back over USB."""

import time
from pathlib import Path

import numpy as np
import soundfile

import lipbeam
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam_tools.demo.face import FPS, talking_pictures, write_pictures
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.hil.alignment import aligned
from lipbeam_tools.hil.desk import Desk
from lipbeam_tools.hil.device import Device
from lipbeam_tools.hil.results import Results
from lipbeam_tools.hil.wires import levels_db
from lipbeam_tools.metrics import SETTLING_S, lost_percent, si_sdr


def test_injected_scene(device: Device, desk: Desk, voices: np.ndarray, results: Results, tmp_path: Path) -> None:
    microphones, talker = in_room(voices[:, 1], voices[:, 0])
    mix, video, voice = (tmp_path / name for name in ("mix.wav", "video.mp4", "voice.wav"))
    soundfile.write(mix, microphones, RATE, "PCM_24")
    write_pictures(video, talking_pictures(voices[:, 1]))
    lipbeam.extract(mix, voice, video=video, method="live")

    options = f"--inject {device.put(mix)} --camera {device.put(video)}"
    device.run("sudo systemctl stop lipbeam")
    with desk.call() as call:
        device.restart(options)
        history = [device.status()]
        while history[-1]["played_s"] < len(talker) / RATE + 0.3:
            time.sleep(1)
            history.append(device.status())
    here, there = soundfile.read(voice)[0], aligned(call.sound(), talker)

    settled, last = slice(SETTLING_S * RATE, None), history[-1]
    tracks = {"microphone": microphones[:, 0], "desktop": here, "device": there}
    results.plot("Injected scene, dB", BLOCK / RATE, {name: levels_db(sound) for name, sound in tracks.items()})
    loads = {"frames a second": [s["fps"] for s in history], "audio load, %": [100 * s["load"] for s in history]}
    results.plot("Load", last["played_s"] / len(history), {name: np.array(track) for name, track in loads.items()})
    shortfall_db = si_sdr(talker[settled], here[settled]) - si_sdr(talker[settled], there[settled])
    assert all(
        [
            results.judge("Injected: SI-SDR below the desktop's, dB", shortfall_db, most=1.5),
            results.judge("Injected: speech lost, %", lost_percent(talker, there), most=3),
            results.judge("Time for a block, 99.9th percentile, ms", last["block_ms"], most=8),
            results.judge("Frames a second", last["frames"] / last["played_s"], least=0.6 * FPS),
            results.judge("Overruns", last["overruns"], most=0),
            results.judge("Memory, MB", device.memory_mb(), most=400),
            results.judge("Temperature, C", device.temperature_c(), most=80),
            results.judge("Throttling flags", device.throttling(), most=0),
        ]
    )
