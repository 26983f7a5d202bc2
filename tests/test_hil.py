"""The hardware tests must be able to fail. `make hil` shows that they pass on a sound virtual device."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from helpers import need

pytestmark = pytest.mark.live


@pytest.mark.parametrize(
    ("fault", "test", "words"),
    [
        ("swapped", "channel_order", "microphones are swapped"),
        ("dead", "channel_order", "silent on channel 2"),
        ("bypassed", "gain", "Talker over neighbour"),
    ],
)
def test_the_suite_fails_on_a_faulty_device(tmp_path, fault, test, words):
    need(shutil.which("pulseaudio") and importlib.util.find_spec("pyaudio"), "PulseAudio with PyAudio")
    need(shutil.which("sshd", path="/usr/sbin:/usr/bin"), "sshd")
    command = [Path(sys.executable).with_name("lipbeam-tools"), "hil", "-o", tmp_path, "--fault", fault, "--only", test]
    assert subprocess.run(command, capture_output=True).returncode == 1
    (failure,) = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert words in failure.text
    assert "FAILED" in (tmp_path / "report.html").read_text()
