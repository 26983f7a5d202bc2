"""What the service's parts rest on, without a sound card."""

import os
import pickle
import signal
import subprocess
import sys
import time

import pytest

from lipbeam.cli import main
from lipbeam.service import remote, supervisor
from lipbeam.service.control import Control
from lipbeam.service.mute import stored_mute
from lipbeam.service.profile import Profile
from lipbeam.service.supervisor import Part
from lipbeam.service.wiring import Wiring

OVERLAPPING = """
import os
from lipbeam.quiet import stderr_muted
first, second = stderr_muted(), stderr_muted()
first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
os.write(2, b"unheard")
second.__exit__(None, None, None)
os.write(2, b"heard")
"""
STOPPED_IN_A_FORK = """
import argparse, os, signal, sys, time
from lipbeam.command import run

def job(_):
    os.register_at_fork(after_in_parent=lambda: signal.raise_signal(int(sys.argv[1])))
    os.fork() or os._exit(0)
    time.sleep(5)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
parser = argparse.ArgumentParser()
parser.set_defaults(job=job)
sys.exit(run(parser, [], ""))
"""


@pytest.fixture(autouse=True)
def no_service(monkeypatch, tmp_path):
    monkeypatch.setenv("LIPBEAM_STATE", str(tmp_path / "state"))
    monkeypatch.setattr(remote, "running_names", set)  # or `mute on` would reach the developer's own


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_request_to_stop_is_not_lost_while_a_part_is_being_started(number):
    assert subprocess.run([sys.executable, "-c", STOPPED_IN_A_FORK, str(number.value)]).returncode == 128 + number


def test_stderr_comes_back_after_blocks_that_overlap_as_two_threads_do():
    assert subprocess.run([sys.executable, "-c", OVERLAPPING], capture_output=True).stderr == b"heard"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_part_that_keeps_failing_is_started_less_and_less_often(monkeypatch):
    now_s, starts_s = 0.0, []
    monkeypatch.setattr(supervisor, "time", type("Clock", (), {"monotonic": lambda: now_s}))
    monkeypatch.setattr(supervisor.gc, "freeze", lambda: None)
    part = Part("broken", lambda: lambda: os._exit(1))
    part.start()
    while now_s < 60:
        while part.report()["pid"]:
            time.sleep(0.002)
            part.tend()
        now_s += 0.125
        part.tend()
        starts_s += [now_s] * bool(part.report()["pid"])
    part.stop()
    assert starts_s[0] < 0.5
    assert 4 < starts_s[-1] - starts_s[-2] < 6


def test_with_no_service_mute_is_kept_for_the_next_start_and_the_room_is_refused(capfd):
    assert main(["mute", "on"]) == 0
    assert stored_mute()
    assert main(["room", "on"]) == 1
    assert "not running" in capfd.readouterr().err


def test_a_mute_that_can_be_neither_told_nor_kept_fails(tmp_path):
    (tmp_path / "state").touch()
    assert main(["mute", "on"]) == 1


def test_another_user_may_look_but_not_command():
    control = Control(wiring := Wiring(Profile()), {"call": Part("call", None)})
    control.tend()
    assert "sudo" in control.answer("room on", may_command=False)["error"]
    assert not wiring.gate.room_wanted
    assert control.answer("status", may_command=False)["sending"] == "silent"


def test_an_edit_of_the_mute_file_is_obeyed_and_a_lost_file_put_back(tmp_path):
    control, path = Control(wiring := Wiring(Profile()), {"call": None}), tmp_path / "state/muted"
    control.tend()
    path.write_text("1\n")
    control.tend()
    assert wiring.gate.muted
    path.unlink()
    control.tend()
    assert wiring.gate.muted
    assert stored_mute()


def test_compiling_is_announced_once_however_many_parts_compile():
    script = """
import os, numba
from lipbeam.kernel import announce_compiling
announce_compiling()
for _ in range(2):
    if not os.fork():
        numba.njit(lambda: 1)()
        os._exit(0)
    os.wait()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr.count(b"compiling") == 1


def test_a_user_who_may_not_take_real_time_asks_realtime_kit_on_its_terms(tmp_path):
    """It refuses a process whose bursts have no limit, or a priority above 20."""
    (tmp_path / "busctl").write_text(f'#!/bin/bash\necho "$(ulimit -H -R) $*" >{tmp_path}/asked\n')
    (tmp_path / "busctl").chmod(0o755)
    script = """
import contextlib, os, unittest.mock
from lipbeam.service.supervisor import go_real_time
os.sched_setscheduler = unittest.mock.Mock(side_effect=PermissionError)
go_real_time(70)
print(os.getpid())
with contextlib.suppress(ChildProcessError):  # Popen has reaped a child that was done at once
    os.wait()
"""
    pid = int(subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PATH": str(tmp_path)}))
    burst_us, *_, method, _, process, thread, priority = (tmp_path / "asked").read_text().split()
    assert (method, int(process), int(thread)) == ("MakeThreadRealtimeWithPID", pid, pid)
    assert int(burst_us) <= 200_000
    assert int(priority) < 20


def test_a_call_needs_no_kernel_that_the_start_did_not_load(scene, tmp_path):
    """One that compiled in the middle of a call would stop the sound."""
    (tmp_path / "scene").write_bytes(pickle.dumps((scene.microphones, scene.cues)))
    script = """
import gc, pickle, sys, numba, numpy as np, lipbeam
from lipbeam.service.warm import Profile, warm_audio, warm_estimator
def loaded():
    kernels = (each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}
warm_audio(Profile()), warm_estimator()
before, engine = loaded(), lipbeam.Engine()
near, cues = pickle.load(open(sys.argv[1], "rb"))
for frame in cues:
    engine.see(frame)
far = near[::-1, 0]
moved = np.where(np.arange(len(far)) < len(far) // 2, np.roll(far, 900), -np.roll(far, 920))
engine.process(near + moved[:, None], far)
print(len(before) > 20, *(loaded() - before))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "scene"], text=True).split() == ["True"]
