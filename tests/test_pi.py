"""What the sources of PortAudio, libcamera and the kernel's gadget ask of the device's drivers."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from fake_camera import fake_camera
from lipbeam import LipbeamError
from lipbeam.devices import pi_camera
from lipbeam.devices.gadget import HOOK_SWITCH, MUTE_LED, OFF_HOOK_LED, PHONE_MUTE, Telephony

# ALSA's null device takes any period, so this is what PortAudio itself makes of our settings.
OPEN_AS_CARD = """
import json
from lipbeam.devices import sound_card

def shape(stream, capacity, rate):
    return capacity, round(capacity - rate * stream.get_output_latency())

sound_card.is_card = lambda device: device["name"] != "server"
server = sound_card.Playback("server")
before = shape(server._stream, server.capacity, server.rate)
card = sound_card.Playback("card")
server.flush()
after = shape(server._stream, server.capacity, server.rate)
sound_card.divide_buffers = lambda n_periods: None
coarse = sound_card.Playback("card")
print(json.dumps([before, after, *((round(c.period_s * c.rate), c.capacity) for c in (card, coarse))]))
"""


def test_portaudio_gives_a_card_short_periods_tells_their_length_and_leaves_a_server_alone(tmp_path):
    # PortAudio 19.6 aborts unless one of the devices that it lists fails to open.
    (tmp_path / "alsa.conf").write_text("pcm { card.type null server.type null broken.type file }\n")
    environment = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf")}
    output = subprocess.check_output([sys.executable, "-c", OPEN_AS_CARD], env=environment)
    server_before, server_after, card, coarse = json.loads(output)
    assert card == [120, 1920]
    assert coarse[0] == 480
    assert server_before == server_after
    assert server_after[1] == 480


def test_a_restart_in_mid_call_neither_hangs_up_nor_forgets_the_hosts_mute(tmp_path):
    host, device = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with host, device:
        host.send(bytes([1, OFF_HOOK_LED | MUTE_LED]))
        assert Telephony(device.fileno(), tmp_path / "lights").wish()
        assert host.recv(2)[1] == HOOK_SWITCH
        restarted = Telephony(device.fileno(), tmp_path / "lights")
        restarted.send(mute_key=True)
        assert host.recv(2)[1] == HOOK_SWITCH | PHONE_MUTE
        host.send(bytes([1, OFF_HOOK_LED]))
        assert restarted.wish() is False


@pytest.mark.parametrize("name", ["empty", "no/folder"])
def test_the_host_still_mutes_when_its_lights_cannot_be_recalled(tmp_path, name):
    (tmp_path / "empty").touch()
    host, device = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with host, device:
        host.send(bytes([1, MUTE_LED]))
        assert Telephony(device.fileno(), tmp_path / name).wish()


@pytest.mark.parametrize("node", ["dma_heap/linux,cma", "media0"])
def test_a_camera_that_may_not_be_opened_is_not_blamed_on_its_ribbon(tmp_path, monkeypatch, node):
    (tmp_path / "dma_heap").mkdir()
    (tmp_path / node).touch()
    monkeypatch.setattr(pi_camera, "DEVICES", tmp_path)
    with pytest.raises(LipbeamError, match="ribbon"):
        next(pi_camera.pi_frames(640, 25))
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may open any file
    with pytest.raises(LipbeamError, match=f"{node}, which this user may not open"):
        next(pi_camera.pi_frames(640, 25))


@pytest.mark.parametrize("mains_hz", [50, 60])
@pytest.mark.parametrize("fps", [15, 20, 25, 30])
def test_a_lamp_is_as_bright_in_every_frame_on_either_mains(monkeypatch, fps, mains_hz):
    monkeypatch.setattr(pi_camera, "Picamera2", kind := fake_camera(np.zeros((9, 9, 3)), lambda: False))
    next(pi_camera.pi_frames(320, fps))
    controls, exposure_us = kind.return_value.configure.call_args.args[0]["controls"], 13_000
    if controls.get("AeFlickerMode") == 1:  # the Pi's exposure control then rounds down to whole periods
        exposure_us -= exposure_us % controls["AeFlickerPeriod"]
    times_us = controls["FrameDurationLimits"][0] * np.arange(10)[:, None] + np.arange(exposure_us)
    brightness = (np.sin(2e-6 * np.pi * mains_hz * times_us) ** 2).mean(1)
    assert np.ptp(brightness) < 0.005 * brightness.mean()
