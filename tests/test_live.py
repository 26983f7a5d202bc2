"""`lipbeam run` in real time, with real PyAudio on a PulseAudio server that these tests start and stop."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import soundfile

import lipbeam
from helpers import level_db, need
from lipbeam.audio.stft import RATE
from lipbeam.media.sound import SoundFile
from lipbeam_tools.hil.alignment import aligned
from lipbeam_tools.hil.pulse import wait_for
from lipbeam_tools.hil.service import LIPBEAM
from lipbeam_tools.hil.stalls import expected_to_fail_if_stalled
from lipbeam_tools.hil.wires import Player, Recorder
from lipbeam_tools.metrics import lost_percent
from live import (
    NOISE,
    RECOVERY_S,
    n_silent_blocks,
    noisy,
    pid_of,
    recorded,
    wait_for_call,
    wait_for_first_look,
    wait_for_frames,
)

pytestmark = pytest.mark.live
WITH_FAKE_CAMERA = """
import os, numpy, fake_camera
fake_camera.picamera2.Picamera2 = fake_camera.fake_camera(numpy.zeros((9, 9, 3)), lambda: os.path.exists({!r}))
"""


@expected_to_fail_if_stalled()
def test_a_scene_through_the_card_comes_out_as_from_extract(start, scene, tmp_path):
    lipbeam.extract(scene.mix, tmp_path / "voice.wav", video=scene.video, method="live")
    with start("", "--camera", scene.video) as service:
        voice = aligned(service.play(scene.microphones), scene.talker)
        status = json.loads(service.command("status", "--json"))
        assert "Following a face" in service.command("status")
    assert scene.gain_db(voice) > scene.gain_db(soundfile.read(tmp_path / "voice.wav")[0]) - 1
    assert lost_percent(scene.talker, voice) < 3
    assert status["faces"] == 1


def test_the_manuals_recipe_makes_a_virtual_microphone(start, pulse, empty_room):
    manual = (Path(__file__).parents[1] / "docs/live.md").read_text().splitlines()
    for command in ("pactl set-default-source mic.monitor", *(line for line in manual if line.startswith("pactl"))):
        subprocess.run(command.split(), env=pulse.environment, check=True)
    options = ("--microphones", "pulse", "--output", "pulse", "--camera", empty_room)
    with start("", *options, PULSE_SINK="lipbeam") as service, noisy(service):
        wait_for_first_look(service)
        time.sleep(1)
        with Recorder("lipbeam_voice", service.environment) as call:
            elsewhere = recorded(service, 1)
    assert call.counts().std() > 300
    assert not elsewhere.any()


def test_the_far_end_is_played_and_its_echo_not_sent_back(service, pulse):
    pulse.connect("speaker", "mic")
    with noisy(service, "downlink"):
        time.sleep(3)
        echo, call = recorded(service, 1, "mic")[:40_000], recorded(service, 1)[:40_000]
    assert echo.std() > 300
    assert level_db(call, echo) < -25


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["crash", "hang"])
@expected_to_fail_if_stalled()
def test_the_call_goes_on_while_vision_and_the_estimator_fail_and_recover(service, fault):
    with noisy(service):
        wait_for_call(service)
        with Recorder("uplink.monitor", service.environment) as call:
            for part in ("vision", "estimator"):
                os.kill(pid_of(service, part), fault)
            wait_for_frames(service)
            wait_for(lambda: service.status()["parts"]["estimator"]["starts"] == 2, RECOVERY_S, "the estimator")
    assert n_silent_blocks(call.counts()) <= 2


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["crash", "hang"])
def test_the_audio_and_call_processes_recover(service, fault):
    with noisy(service):
        for part in ("audio", "call"):
            os.kill(pid_of(service, part), fault)
            time.sleep(0.15)
            wait_for_call(service)
            assert service.status()["parts"][part]["starts"] == 2


def test_a_pi_camera_whose_sensor_stalls_recovers(start, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITH_FAKE_CAMERA.format(str(stall := tmp_path / "stall")))
    with start("", "--camera", "Pi", PYTHONPATH=f"{tmp_path}:{Path(__file__).parent}") as service, noisy(service):
        wait_for_frames(service)
        stall.touch()
        wait_for(lambda: "has stopped" in service.status()["parts"]["vision"]["fault"], 5, "the fault")
        wait_for_call(service)
        stall.unlink()
        wait_for_frames(service)


def test_a_sound_card_that_vanishes_is_taken_up_again(service, pulse):
    pulse.stop()
    wait_for(lambda: service.status()["parts"]["audio"]["fault"], 5, "the fault")
    time.sleep(1)
    pulse.start()
    with noisy(service):
        wait_for_call(service)


@expected_to_fail_if_stalled()
def test_an_overrun_is_counted_and_leaves_no_delay_behind(service):
    with noisy(service):
        wait_for_call(service)
        before = service.status()
        os.kill(pid_of(service, "audio"), signal.SIGSTOP)
        time.sleep(0.4)
        os.kill(pid_of(service, "audio"), signal.SIGCONT)
        wait_for_call(service)
        time.sleep(1.5)
    after = service.status()
    assert after["overruns"] - before["overruns"] >= 20
    assert after["delay_ms"] < before["delay_ms"] + 45
    assert after["parts"]["audio"]["starts"] == 1


def test_an_idle_host_holds_nothing_up(service, pulse):
    with noisy(service):
        for wire in ("uplink", "downlink"):
            pulse.suspend(wire, True)
        wait_for(lambda: not service.status()["host_listens"], 3, "the host to be missed")
        n_blocks = service.status()["blocks"]
        wait_for(lambda: service.status()["blocks"] > n_blocks + 100, 3, "audio to go on")
        for wire in ("uplink", "downlink"):
            pulse.suspend(wire, False)
        wait_for_call(service)
    assert service.status()["parts"]["audio"]["starts"] == 1


def test_far_end_blocks_that_are_missing_are_counted(service):
    with noisy(service, "downlink"):
        wait_for(lambda: service.status()["far_end_db"] > -50, 3, "the far end")
        before = service.status()["far_end_gaps"]
        os.kill(pid_of(service, "call"), signal.SIGSTOP)
        time.sleep(0.4)
        assert service.status()["far_end_gaps"] - before >= 20


def test_the_parts_that_carry_sound_have_real_time_locked_memory_and_no_open_mute_file(service):
    need(os.geteuid() == 0, "root's right to lock memory")
    for part in ("audio", "call"):
        folder = Path(f"/proc/{pid_of(service, part)}")
        assert {os.sched_getscheduler(int(thread.name)) for thread in folder.glob("task/*")} == {os.SCHED_FIFO}
        assert int(re.search(r"VmLck:\s+(\d+)", (folder / "status").read_text())[1]) > 0
        assert not any(link.readlink().name == "muted" for link in (folder / "fd").iterdir())


def test_a_dead_microphone_is_named_and_the_call_goes_on(service):
    player = Player("mic", NOISE * [0, 1], service.environment).start()
    wait_for(lambda: "silent on channel 1" in service.status()["parts"]["audio"]["fault"], 3, "the fault")
    assert "Fault:   audio: the microphone pair is silent on channel 1" in service.command("status")
    assert recorded(service, 0.5).std() > 300
    player.stop()


def test_the_service_does_not_load_the_papers_unless_the_profile_names_their_detector(start, empty_room):
    for profile, is_loaded in (("", False), ("[engine]\nvad = 'flow'\n", True)):
        with start(profile, "--camera", empty_room, PYTHONPROFILEIMPORTTIME="1") as service:
            wait_for_frames(service)
        assert ("lipbeam.papers" in service.log.read_text()) == is_loaded


@expected_to_fail_if_stalled()
def test_a_starved_cpu_sheds_frames_and_no_audio(start, scene):
    with start("", "--camera", scene.video) as service:
        core = {min(os.sched_getaffinity(0))}
        hogs = [subprocess.Popen([sys.executable, "-Sc", "while True: pass"]) for _ in range(8)]
        try:
            for pid in (*(hog.pid for hog in hogs), pid_of(service, "vision"), pid_of(service, "estimator")):
                os.sched_setaffinity(pid, core)
            time.sleep(4)
            starved = service.status()
        finally:
            for hog in hogs:
                hog.kill()
                hog.wait()
        wait_for(lambda: service.status()["fps"] > 20, RECOVERY_S + 2, "the frame rate, which is a mean of 2 s")
    assert starved["fps"] < 20
    assert starved["overruns"] == 0


def test_systemd_hears_of_readiness_the_watchdog_and_a_clean_stop(start, empty_room, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0lipbeam-test-{os.getpid()}")
        manager.settimeout(5)
        with start("", "--camera", empty_room, NOTIFY_SOCKET=f"@lipbeam-test-{os.getpid()}") as service:
            assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            pids = [part["pid"] for part in service.status()["parts"].values()]
        assert b"STOPPING=1" in iter(lambda: manager.recv(99), b"")
    assert service.process.returncode == 0
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_by_default_nothing_is_on_the_network_and_nothing_is_stored(service):
    pids = [service.process.pid, *(part["pid"] for part in service.status()["parts"].values())]
    opened = {str(link.readlink()) for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [table.read_text().splitlines()[1:] for table in Path("/proc/net").glob("[tu][cd]p*")]
    assert not opened & {f"socket:[{row.split()[9]}]" for table in tables for row in table}
    home = Path(service.environment["HOME"])
    assert not list(home.glob(".cache/*"))
    assert {path.name for path in service.log.parent.iterdir()} == {"log", "muted", "profile.toml"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--output", "nowhere"], "no free sound outputs called 'nowhere'; the choices are: .*'uplink'"),
        (["--camera", "missing.mp4"], "missing.mp4 does not exist"),
    ],
)
def test_a_wrong_device_is_refused_in_one_line(start, options, words):
    with pytest.raises(ChildProcessError, match=rf"\Alipbeam: .*{words}.*\n\Z"):
        start("", *options).__enter__()


def test_a_second_service_is_refused(service):
    second = subprocess.run([*LIPBEAM, "run", "--output", "uplink"], env=service.environment, capture_output=True)
    assert b"running already" in second.stderr
    assert service.status()


def test_the_page_shows_the_camera_and_the_meters(start, scene):
    need(chromium := shutil.which("chromium"), "Chromium")
    from playwright.sync_api import expect, sync_playwright

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        start("", "--camera", scene.video, "--page", str(port)) as service,
        noisy(service),
        sync_playwright() as driver,
    ):
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator("#view")).to_have_class("face", timeout=20_000)
        page.wait_for_function("view.getContext('2d').getImageData(view.width / 2, view.height / 2, 1, 1).data[0] > 80")
        page.wait_for_function("document.getElementById('room_db').value > -40")
        service.command("mute", "on")
        expect(page.locator("#words")).to_contain_text("MUTED")
        for host in ("other.example", "localhost:1@example.test"):
            with pytest.raises(urllib.request.HTTPError, match="403"):
                urllib.request.urlopen(urllib.request.Request(f"{page.url}picture", headers={"Host": host}))
        with socket.create_connection(("127.0.0.1", port)) as leaving:
            leaving.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            leaving.sendall(b"GET /picture HTTP/1.0\r\nHost: localhost\r\n\r\n")
        page.route("**/status", lambda route: route.abort())
        page.reload()
        assert page.evaluate("room_db.value") == -70
        expect(page.locator("#words")).to_contain_text("not running")
    assert "Traceback" not in service.log.read_text()


def test_check_records_from_the_card_and_names_what_is_wrong(pulse, scene):
    player = Player("mic", NOISE[:, [0, 0]], pulse.environment).start()
    command = [*LIPBEAM, "check", "--microphones", "mic", "--camera", scene.video]
    result = subprocess.run(command, env=pulse.environment, capture_output=True, text=True)
    player.stop()
    assert result.returncode == 1
    assert [line[:7].strip() for line in result.stdout.splitlines()] == ["FAULT", "ok", "ok"]
    assert "identical channels" in result.stdout


def test_record_hears_a_sound_card(pulse, scene, tmp_path):
    script = "import sys, pathlib; from lipbeam_tools.record import *; "
    script += "record(pathlib.Path(sys.argv[1]), sys.argv[2], 'alsa:mic', (Prompt(16, 'Talk.'),))"
    bursts = NOISE * (np.arange(len(NOISE)) % RATE < RATE // 2)[:, None]
    player = Player("mic", bursts + NOISE / 100, pulse.environment).start()
    command = [sys.executable, "-c", script, tmp_path / "me.mp4", f"file:{scene.video}"]
    subprocess.run(command, env=pulse.environment, capture_output=True)  # it may find the sound too short for speech
    player.stop()
    assert SoundFile(tmp_path / "me.mp4").read(RATE).std() > 0.005
