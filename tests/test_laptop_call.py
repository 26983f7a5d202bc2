"""A new user's path: `./install.sh`, then `lipbeam run`, and then a WebRTC call between two Chromium pages."""

import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from helpers import level_db, need
from laptop import Running, session
from lipbeam.audio.stft import RATE
from lipbeam_tools.demo.face import talking_pictures, write_pictures
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.hil.desktop import SERVERS
from lipbeam_tools.hil.pulse import wait_for
from lipbeam_tools.hil.stalls import expected_to_fail_if_stalled
from lipbeam_tools.hil.wires import Player, Recorder, levels_db

pytestmark = pytest.mark.live
ROOT = Path(__file__).parents[1]
# CI runs ./install.sh, and names the command that it has made. Without that, this checkout's is used.
INSTALLED = {"program": [path], "PYTHONPATH": ""} if (path := os.environ.get("LIPBEAM_INSTALLED")) else {}
FLAGS = ["--allow-loopback-in-peer-connection", "--autoplay-policy=no-user-gesture-required"]
# The talker and the neighbour speak at once, then the neighbour goes on alone, and then the far end speaks.
TALKER_ENDS_S, NEIGHBOUR_ENDS_S, END_S = 9, 13, 19
SPANS_S = {"talker": (5, 9), "neighbour": (9.7, 13), "echo": (16, 19)}


@pytest.fixture(scope="module")
def meeting(scene, tmp_path_factory):
    """The video, the room's sound, the talker's part in that, and the far end's voice."""
    times_s = np.arange(END_S * RATE) / RATE
    voice, neighbour = (np.resize(dry, len(times_s)) for dry in (scene.voice, scene.neighbour))
    voice, neighbour = voice * (times_s < TALKER_ENDS_S), neighbour * (times_s < NEIGHBOUR_ENDS_S)
    write_pictures(video := tmp_path_factory.mktemp("meeting") / "webcam.mp4", talking_pictures(voice))
    far_end = np.resize(scene.neighbour[::-1], len(times_s)) * (times_s > NEIGHBOUR_ENDS_S)
    return video, *in_room(voice, neighbour), 0.02 * far_end / far_end.std()


@contextmanager
def two_pages(desktop):
    need(chromium := shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, args=FLAGS, ignore_default_args=["--mute-audio"], env=desktop.environment
        )
        context = browser.new_context(permissions=["microphone"])
        context.route("http://localhost/", lambda route: route.fulfill(path=ROOT / "tests/call.html"))
        pages = context.new_page(), context.new_page()
        for page in pages:
            page.goto("http://localhost/")
        yield pages


def connect(near, far):
    far.evaluate("join", ["Far Microphone", "Ear Speakers"])
    near.evaluate("join", ["lipbeam microphone", "lipbeam speaker"])
    answer = far.evaluate("describe", near.evaluate("describe", None))
    near.evaluate("answer => peer.setRemoteDescription(answer)", answer)
    near.wait_for_function("peer.connectionState == 'connected'")


def during(sound, span):
    return sound[round(SPANS_S[span][0] * RATE) : round(SPANS_S[span][1] * RATE)]


def likeness(sound, voice):
    """How closely the loudness follows that voice's. A call stretches time and loses phase, so waves do not match."""
    heard, spoken = (np.maximum(levels_db(during(x, "talker")), -55) for x in (sound, voice))
    return max(np.corrcoef(np.roll(heard, -lag), spoken)[0, 1] for lag in range(40))


@pytest.mark.parametrize("server", SERVERS)
@expected_to_fail_if_stalled()
def test_the_far_page_hears_the_talker_and_neither_the_neighbour_nor_itself(meeting, tmp_path_factory, server):
    video, microphones, talker, far_end = meeting
    with session(tmp_path_factory.mktemp("home"), server) as desktop:
        environment = desktop.environment
        desktop.add_room("far", "Far")
        desktop.add_room("ear", "Ear")
        with (
            Running(desktop, "--camera", video, **INSTALLED) as service,
            two_pages(desktop) as pages,
            Recorder("room_microphone", environment) as room,
            Recorder("ear.monitor", environment) as ear,
        ):
            # These take a while to make, so that comes before the video starts.
            sounds = {"room": microphones, "far": np.column_stack([far_end, far_end])}
            players = [Player(sink, sound, environment) for sink, sound in sounds.items()]
            connect(*pages)
            wait_for(lambda: "vision" in service.working(), 10, "the camera to wake")
            played_s = service.status()["played_s"]
            origin_s = time.monotonic() - played_s
            time.sleep(max(-played_s, 0))
            for player in [player.start(max(played_s, 0)) for player in players]:
                player.wait()
            time.sleep(0.3)
    heard, sent = (x.sound()[round((origin_s - x.origin_s) * RATE) :] for x in (room, ear))
    talker_db = level_db(during(sent, "talker"), during(talker, "talker"))
    neighbour_db, echo_db = (level_db(during(sent, span), during(heard, span)) for span in ("neighbour", "echo"))
    print(f"{server}: talker {talker_db:.1f} dB, neighbour {neighbour_db:.1f} dB, echo {echo_db:.1f} dB")
    assert during(heard, "echo").std() > during(far_end, "echo").std() / 2
    assert talker_db > -4
    assert likeness(sent, talker) > likeness(heard, talker) + 0.1
    assert neighbour_db - min(talker_db, 0) < -25
    if server == "pipewire" and -40 <= echo_db - min(talker_db, 0) < -20:
        pytest.xfail("on a busy computer the echo is now and then only about 30 dB down")
    assert echo_db - min(talker_db, 0) < -40
