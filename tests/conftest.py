import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the test processes already fill the cores

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import DURATION_S, Scene, need
from lipbeam import Vision, load_model
from lipbeam.audio.stft import RATE
from lipbeam.media.video import VideoFile
from lipbeam_tools.demo.face import talking_pictures, write_pictures
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.demo.speech import neighbour_voice, talker_voice
from lipbeam_tools.hil.pulse import Pulse
from lipbeam_tools.hil.service import Service
from live import DUPLEX, wait_for_first_look


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def scene(tmp_path_factory, model):
    """The generated talker and an equally loud neighbour, in a simulated room."""
    folder = tmp_path_factory.mktemp("scene")
    voice, neighbour = talker_voice(DURATION_S), neighbour_voice(DURATION_S)
    microphones, talker = in_room(voice, neighbour)
    write_pictures(folder / "video.mp4", talking_pictures(voice))
    soundfile.write(folder / "mix.wav", microphones, RATE, "FLOAT")
    vision = Vision(model)
    cues = [vision(picture, time_s) for time_s, picture in VideoFile(folder / "video.mp4").frames()]
    return Scene(folder / "mix.wav", folder / "video.mp4", microphones, talker, voice, neighbour, cues)


@pytest.fixture(scope="session")
def short(scene, tmp_path_factory):
    """The scene's first three seconds, as (mix, video)."""
    folder = tmp_path_factory.mktemp("short")
    soundfile.write(folder / "mix.wav", scene.microphones[: 3 * RATE], RATE, "PCM_24")
    write_pictures(folder / "video.mp4", talking_pictures(scene.voice[: 3 * RATE]))
    return folder / "mix.wav", folder / "video.mp4"


@pytest.fixture(scope="session")
def portrait():
    return next(talking_pictures(np.zeros(RATE)))


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("LIPBEAM_CORPUS"):
        pytest.skip("LIPBEAM_CORPUS does not name a corpus of real recordings")
    return Path(os.environ["LIPBEAM_CORPUS"])


@pytest.fixture(scope="session")
def torch():
    return __import__("torch") if os.environ.get("CI") else pytest.importorskip("torch", reason="only for training")


@pytest.fixture
def pulse(tmp_path_factory):
    need(shutil.which("pulseaudio") and shutil.which("parec"), "PulseAudio")
    need(importlib.util.find_spec("pyaudio"), "PyAudio")
    server = Pulse(tmp_path_factory.mktemp("card"))
    yield server
    server.stop()


@pytest.fixture
def start(pulse, tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    return lambda profile="", *options, **settings: Service(pulse, folder, profile, *options, **settings)


@pytest.fixture(scope="module")
def empty_room(tmp_path_factory):
    """A video with no face, so that the service passes every sound."""
    path = tmp_path_factory.mktemp("room") / "empty.mp4"
    write_pictures(path, [np.zeros((120, 160, 3), np.uint8)] * 50)
    return path


@pytest.fixture
def service(start, empty_room):
    with start(DUPLEX, "--camera", empty_room) as running:
        wait_for_first_look(running)
        yield running
