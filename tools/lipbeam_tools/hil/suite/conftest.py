"""The rig, the material that is played on it, and the report."""

import shlex
import tempfile
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from lipbeam_tools.demo.speech import neighbour_voice, talker_voice
from lipbeam_tools.hil.desk import Desk, Screen
from lipbeam_tools.hil.device import Device
from lipbeam_tools.hil.results import Results
from lipbeam_tools.hil.run import SETTINGS
from lipbeam_tools.hil.stalls import expected_to_fail_if_stalled
from lipbeam_tools.hil.virtual.rig import virtual_rig
from lipbeam_tools.simulation.room import at_level

DURATION_S, LEVEL_DB = 16, -24


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """A virtual device stands still whenever this computer does. A real one has no such excuse."""
    settings = item.config.stash[SETTINGS]
    is_exposed = item.name != "test_mute" and not (settings.host or settings.fault)
    with expected_to_fail_if_stalled() if is_exposed else nullcontext():
        return (yield)


@pytest.fixture(scope="session")
def rig(pytestconfig: pytest.Config) -> Iterator[tuple[Device, Desk]]:
    settings = pytestconfig.stash[SETTINGS]
    with tempfile.TemporaryDirectory() as scratch:
        if settings.host:
            device = Device(settings.host, shlex.split(settings.ssh_options), Path(scratch))
            desk = Desk(Screen(), settings.loudspeakers, settings.from_device, settings.to_device)
        with nullcontext((device, desk)) if settings.host else virtual_rig(Path(scratch), settings.fault) as both:
            was_muted = both[0].status().get("muted", False)
            both[0].run("sudo lipbeam mute off")
            yield both
            both[0].restore(was_muted)


@pytest.fixture(scope="session")
def device(rig: tuple[Device, Desk]) -> Device:
    return rig[0]


@pytest.fixture(scope="session")
def desk(rig: tuple[Device, Desk]) -> Desk:
    return rig[1]


@pytest.fixture(scope="session")
def results(pytestconfig: pytest.Config) -> Results:
    return pytestconfig.stash[SETTINGS].results


@pytest.fixture(scope="session")
def voices() -> np.ndarray:
    """(n_samples, 2): the neighbour on the left, and the talker on the right."""
    return np.stack([at_level(speak(DURATION_S), LEVEL_DB) for speak in (neighbour_voice, talker_voice)], 1)
