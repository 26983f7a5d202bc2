"""The echo canceller with a loudspeaker that has a clock of its own, or is moved."""

import numpy as np
import pytest
import soxr

from helpers import SETTLED, level_db, run_engine, still_face
from lipbeam.audio.echo import EchoCanceller, without_echo
from lipbeam.audio.echo_clock import EchoClock
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.simulation.room import Room, at_level, heard


def echo_of(played, delay_ms=40, bearing_deg=60, distance_m=0.3):
    late = np.pad(played, (RATE * delay_ms // 1000, 0))[: len(played)]
    return at_level(heard(late, Room().response(bearing_deg, distance_m, np.random.default_rng(bearing_deg))), -20).T


def echo_left(echo, near, far_end):
    return without_echo((echo + near).astype(np.float32), far_end.astype(np.float32)) - near


def test_the_far_end_is_read_at_a_fraction_of_a_sample():
    clock, times = EchoClock(1000, 2), np.arange(10 * BLOCK)
    for block in np.split(np.sin(2.5 * times), 10):
        clock.hear(block)
    clock.start_at(100.3)
    late = clock.late(np.zeros((1, 2 * BLOCK), np.float32))[0]
    assert late == pytest.approx(np.sin(2.5 * (times[-2 * BLOCK :] - 100.3)), abs=2e-3)


@pytest.mark.parametrize(("ppm", "delay_ms"), [(100, 40), (300, 5), (-300, 200)])
def test_a_drifting_clock_costs_little_even_in_double_talk(scene, ppm, delay_ms):
    far_end, removed_db = scene.neighbour, []
    for played in (far_end, np.resize(soxr.resample(far_end, RATE, RATE * (1 + ppm / 1e6)), len(far_end))):
        echo = echo_of(played, delay_ms)
        removed_db.append(-level_db(echo_left(echo, scene.talker, far_end)[:, SETTLED], echo[:, SETTLED]))
    assert removed_db[1] > max(removed_db[0] - 3, 20)


def test_a_clock_that_changes_its_speed_is_followed(scene):
    far_end, changed = scene.neighbour, 8 * RATE
    played = np.concatenate([far_end[:changed], soxr.resample(far_end[changed:], RATE, RATE * 1.0002)])
    echo, then = echo_of(played[: len(far_end)]), slice(changed + 2 * RATE, None)
    assert level_db(echo_left(echo, scene.talker, far_end)[:, then], echo[:, then]) < -22


def test_a_moved_device_is_learnt_again_within_two_seconds(scene):
    far_end, moved = scene.neighbour, 8 * RATE
    echo = np.hstack([echo_of(far_end)[:, :moved], echo_of(far_end, 40, 20, 0.4)[:, moved:]])
    hiss = np.random.default_rng(0).normal(0, 1e-3, echo.shape)
    then = slice(moved + 3 * RATE // 2, moved + 5 * RATE // 2)
    assert level_db(echo_left(echo, hiss, far_end)[:, then], echo[:, then]) < -20


def slipped(sound, at_s, by_s):
    return np.insert(sound, round(at_s * RATE), np.zeros(round(by_s * RATE)))[: len(sound)]


def test_a_slip_upsets_the_canceller_and_double_talk_does_not(scene):
    microphones = np.float32(echo_of(slipped(scene.neighbour, 12, 0.02)) + scene.talker)
    canceller, far_end, is_upset = EchoCanceller(), np.float32(scene.neighbour), []
    for start in range(0, len(far_end), BLOCK):
        canceller(microphones[:, start : start + BLOCK].copy(), far_end[start : start + BLOCK])
        is_upset.append(canceller.is_upset)
    assert not any(is_upset[500:1200])
    assert any(is_upset[1200:1250])


@pytest.mark.parametrize("slip_s", [0.02, 0.1])
def test_a_loudspeaker_that_slips_is_not_heard_past_still_lips(scene, slip_s):
    """The talker has spoken, and the loudspeaker is straight ahead, as they are."""
    times_s = np.arange(len(scene.voice)) / RATE
    far_end = scene.neighbour[::-1] * (times_s > 9)
    echo = at_level(np.roll(slipped(far_end, 13.4, slip_s), 700), -38)
    microphones = in_room(scene.voice * (times_s < 8), 0 * far_end)[0] + echo[:, None]
    output = run_engine(microphones, scene.cues[:200] + still_face(8, 8), at_level(far_end, -38))
    assert level_db(output[13 * RATE :], echo[13 * RATE :]) < -25
