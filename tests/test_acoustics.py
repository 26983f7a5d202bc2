import numpy as np
import pytest
from scipy import signal

from helpers import level_db
from lipbeam.audio.echo import without_echo
from lipbeam.audio.stft import RATE
from lipbeam.papers.mel import mel_edges_hz, mfccs
from lipbeam_tools.metrics import si_sdr, sir
from lipbeam_tools.simulation.room import Room, heard


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_mfccs_ignore_level_and_the_mel_scale_is_the_usual_one(scene):
    voice = scene.talker.astype(np.float32)
    assert mfccs(voice / 100) == pytest.approx(mfccs(voice), abs=1e-2)
    assert np.diff(1127 * np.log1p(mel_edges_hz(12) / 700)) == pytest.approx(2840 / 13, abs=0.1)


def test_sir_ignores_filtering_but_not_the_other_source(rng):
    talker, other = rng.standard_normal((2, 40000))
    output = signal.lfilter([0.6, 0.8], 1, talker) + 0.1 * other
    assert sir(talker, other, output) == pytest.approx(20, abs=0.5)
    assert si_sdr(talker, 3 * talker + 0.3 * other) == pytest.approx(20, abs=0.2)


def test_the_simulated_room_has_the_bearing_and_decay_that_it_was_given(rng):
    response = Room(rt60_s=0.5, mic_spacing_m=0.2).response(40, 1, rng)
    lead = np.diff(np.abs(response).argmax(0)[::-1])[0]
    assert lead == pytest.approx(0.2 * np.sin(np.radians(40)) / 343 * RATE, abs=1)
    decay_db = 10 * np.log10(np.cumsum(response[::-1, 0] ** 2)[::-1])
    assert 0.35 < 60 / (decay_db[1600] - decay_db[4000]) * 0.15 < 0.55


def test_noise_from_all_sides_reaches_both_microphones_and_agrees_as_a_diffuse_field_does(rng):
    room, knock = Room(mic_spacing_m=0.06), np.eye(1, 8 * RATE)[0]
    powers = (room.all_around(knock, rng).reshape(-1, RATE, 2) ** 2).sum(1)
    loud = powers[powers.sum(1) > 0.05 * powers.sum()]
    assert np.abs(10 * np.log10(loud[:, 0] / loud[:, 1])).max() < 3
    first, second = np.vstack([room.all_around(rng.standard_normal(RATE), rng) for _ in range(40)]).T
    hz, cross = signal.csd(first, second, RATE, nperseg=128)
    agreement = cross.real / signal.welch(first, RATE, nperseg=128)[1]
    assert agreement == pytest.approx(np.sinc(2 * hz * 0.06 / 343), abs=0.12)


def echo_of(far_end, delay_ms, bearing_deg, rng):
    late = np.pad(far_end, (RATE * delay_ms // 1000, 0))[: len(far_end)]
    return heard(late, Room().response(bearing_deg, 0.3, rng)).T.astype(np.float32)


@pytest.mark.parametrize("delay_ms", [0, 130, 490])
def test_echo_is_cancelled_at_any_delay(scene, rng, delay_ms):
    echo = echo_of(scene.neighbour, delay_ms, 60, rng)
    left = without_echo(echo, scene.neighbour.astype(np.float32))
    assert all(level_db(left[mic, -4 * RATE :], echo[mic, -4 * RATE :]) < -25 for mic in (0, 1))


def test_the_near_voice_survives_double_talk(scene, rng):
    echo = echo_of(scene.neighbour, 40, 60, rng)[:1]
    near = (scene.talker * echo.std() / scene.talker.std() / 3).astype(np.float32)
    left = without_echo(echo + near, scene.neighbour.astype(np.float32))[0]
    assert si_sdr(near[5 * RATE :], left[5 * RATE :]) > 12


@pytest.mark.parametrize("new_delay_ms", [40, 300])
def test_the_canceller_recovers_from_a_changed_path(scene, rng, new_delay_ms):
    before, after = echo_of(scene.neighbour, 40, 60, rng), echo_of(scene.neighbour, new_delay_ms, -30, rng)
    echo = np.hstack([before[:, : 8 * RATE], after[:, 8 * RATE :]])
    left = without_echo(echo, scene.neighbour.astype(np.float32))
    assert level_db(left[:, 13 * RATE :], echo[:, 13 * RATE :]) < -18


def test_a_far_end_that_is_never_heard_changes_next_to_nothing(scene):
    near = scene.talker[None].astype(np.float32)
    assert si_sdr(near[0], without_echo(near, scene.neighbour.astype(np.float32))[0]) > 20
