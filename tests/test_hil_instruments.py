"""What the real-time tests measure with."""

import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
import soxr

from helpers import need
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam_tools.hil.alignment import aligned
from lipbeam_tools.hil.stalls import PRIORITY, expected_to_fail_if_stalled
from lipbeam_tools.metrics import si_sdr

HOG = "import time; end = time.monotonic() + 0.3\nwhile time.monotonic() < end: pass"


@pytest.mark.parametrize("at_s", [1.1, 1.25, 1.4])
def test_a_slip_in_the_middle_of_a_piece_is_taken_out(at_s):
    sent = np.random.default_rng(0).standard_normal(3 * RATE)
    received = np.pad(np.insert(sent, round(at_s * RATE), np.zeros(BLOCK)), 1000)
    assert si_sdr(sent, aligned(received, sent)) > 25


@pytest.mark.parametrize("ppm", [-1000, -330, 700])
def test_a_call_that_begins_to_drift_is_followed(scene, ppm):
    before, after = np.split(scene.talker, [round(6.3 * RATE)])
    received = np.pad(np.append(before, soxr.resample(after, 1, 1 + 1e-6 * ppm)), 1000)
    assert si_sdr(scene.talker, aligned(received, scene.talker)) > 25


def test_aligning_does_not_make_another_sound_like_the_reference():
    sent, other = np.random.default_rng(0).standard_normal((2, 3 * RATE))
    assert si_sdr(sent, aligned(other, sent)) < -20


def fail_beside_a_hog(error, priority):
    with expected_to_fail_if_stalled():
        time.sleep(2)
        subprocess.run(["chrt", "--fifo", str(priority), sys.executable, "-c", HOG], check=True)
        time.sleep(0.1)
        raise error


@pytest.mark.live
def test_a_failure_is_expected_after_a_stall_and_a_crash_is_not():
    need(os.geteuid() == 0, "root's right to real-time priority")
    with pytest.raises(pytest.xfail.Exception, match="stood still"):
        fail_beside_a_hog(AssertionError(), PRIORITY + 1)
    with pytest.raises(ValueError, match="crash"):
        fail_beside_a_hog(ValueError("crash"), PRIORITY + 1)


@pytest.mark.live
def test_load_at_the_services_own_priority_is_no_stall():
    need(os.geteuid() == 0, "root's right to real-time priority")
    with pytest.raises((AssertionError, pytest.xfail.Exception)) as outcome:  # the computer may really stall meanwhile
        fail_beside_a_hog(AssertionError("late"), 70)
    assert all(int(ms) < 250 for ms in re.findall(r"(\d+) ms", str(outcome.value)))
