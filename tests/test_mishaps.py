"""Tones, offsets, broken microphones, an idle far end, and stages that diverge."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from helpers import SETTLED, fed_engine, finished, level_db, run_engine, still_face
from lipbeam import Geometry
from lipbeam.audio.dc import DcBlocker
from lipbeam.audio.finisher import Blend
from lipbeam.audio.intake import take_in
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.audio_path import AudioPath
from lipbeam.engine.estimator import Estimator
from lipbeam.engine.gate import Sending, State
from lipbeam.messages import Beam, Cues, Decision, Fault
from lipbeam.separation.causal_fit import first_microphone
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.metrics import lost_percent, si_sdr
from lipbeam_tools.simulation.room import Room, heard

TIMES_S = np.arange(16 * RATE) / RATE


def hiss(n_samples, level=1.0, seed=0):
    return level * np.random.default_rng(seed).standard_normal(n_samples)


def glide(start_hz, hz_per_s, duration_s, seed=0):
    times_s = TIMES_S[: round(duration_s * RATE)]
    tone = 0.05 * np.sin(2 * np.pi * (start_hz + hz_per_s * times_s / 2) * times_s)
    response = Room().response(40, 1.5, np.random.default_rng(seed))
    return heard(tone, response / np.linalg.norm(response[:, 0]))


@pytest.fixture(scope="module")
def alone(scene):
    return in_room(scene.voice, 0 * scene.neighbour)


@pytest.fixture(scope="module")
def clean_gain_db(scene):
    return scene.gain_db(run_engine(scene.microphones, scene.cues))


@pytest.mark.parametrize(("start_hz", "hz_per_s"), [(1500, 120), (3500, -200)])
def test_a_kettle_does_not_make_the_taps_grow(start_hz, hz_per_s):
    sound = glide(start_hz, hz_per_s, 8) + hiss((8 * RATE, 2), 1e-5)
    blocks = np.split(sound.T.astype(np.float32), 80, axis=1)
    assert all(np.linalg.norm(beam.taps) < 20 for beam in filter(None, map(Estimator().hear, blocks)))


def test_the_talker_is_heard_after_a_kettle(scene, alone):
    engine = fed_engine(still_face(8) + [Cues(c.time_s + 8, c.faces) for c in scene.cues])
    microphones = np.vstack([glide(1500, 120, 8) + hiss((8 * RATE, 2), 1e-5), alone[0]])
    output = finished(engine, microphones)
    assert lost_percent(alone[1], output[8 * RATE :]) < 2
    assert engine.faults == {}


SOUNDS = {
    "tone": lambda rng: glide(rng.uniform(30, 7900), 0, 1.5, rng.integers(9)),
    "glide": lambda rng: glide(rng.uniform(200, 7000), rng.uniform(-1, 1) * 10 ** rng.uniform(1, 3), 3),
    "clicks": lambda rng: rng.uniform(-1, 1, (RATE, 2)) * (rng.random((RATE, 2)) < 4 / RATE),
    "offset": lambda rng: np.ones((RATE // 2, 1)) * rng.uniform(-1, 1, 2) + hiss((RATE // 2, 2), rng.choice([0, 1e-3])),
    "rumble": lambda rng: heard(signal.lfilter([0.01], [1, -0.99], hiss(2 * RATE)), np.array([[1, 0.9], [0, 0.1]])),
    "silence": lambda rng: np.zeros((RATE // 2, 2)),
}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(kinds=st.lists(st.sampled_from(list(SOUNDS)), min_size=1, max_size=4), seed=st.integers(0, 999))
def test_the_output_is_finite_and_never_peaks_at_twice_the_input(scene, kinds, seed):
    rng = np.random.default_rng(seed)
    microphones = np.vstack([SOUNDS[kind](rng) * 10 ** rng.uniform(-2, 0) for kind in kinds])
    engine = fed_engine(scene.cues, finisher=Blend() if seed % 2 else None)
    output = finished(engine, microphones, microphones[::-1, 0] if seed % 3 == 0 else None)
    assert np.abs(output).max() <= 1.99 * np.abs(microphones).max()
    assert not [fault for fault in engine.faults if "DIVERGED" in fault.name]


def test_a_beam_that_multiplies_a_sound_does_not_blast(scene):
    path, taps = AudioPath(None, Blend()), first_microphone()
    taps[1, 300] = 50
    path.steer(Beam(taps, 0, Decision(in_both=0)))
    for cues, blocks in zip(scene.cues[:40], np.split(hiss((2, 160 * BLOCK), 0.01), 40, axis=1), strict=True):
        path.see(cues)
        peak = max(np.abs(path(block, 0 * block[0])[0]).max() for block in np.split(np.float32(blocks), 4, axis=1))
    assert 0.01 < peak < 0.08


def test_an_offset_goes_and_the_lowest_voice_is_untouched():
    voice = np.sin(2 * np.pi * 100 * TIMES_S[: 2 * RATE])
    blocks, blocker = np.split(np.float32(voice + np.where(TIMES_S[: 2 * RATE] < 1, 0.5, -0.5)), 200), DcBlocker(1)
    for block in blocks:
        blocker(block[None])
    for span in (slice(RATE // 2, RATE), slice(-RATE // 2, None)):
        assert level_db((np.concatenate(blocks) - voice)[span], voice[span]) < -50


def test_an_offset_costs_no_separation(scene, clean_gain_db):
    output = run_engine(scene.microphones + np.array([0.2, -0.1]), scene.cues)
    assert scene.gain_db(output) > clean_gain_db - 0.3
    assert abs(output.mean()) < 1e-4


BREAKS = {
    "first dies": (0, lambda sound: 0, Fault.FIRST_DEAD),
    "first sticks": (0, lambda sound: 0.3, Fault.FIRST_DEAD),
    "first hisses": (0, lambda sound: hiss(len(sound), 1e-3), Fault.FIRST_DEAD),
    "second dies": (1, lambda sound: 0, Fault.SECOND_DEAD),
    "second copies": (1, lambda sound: 0.7 * sound[:, 0], Fault.IDENTICAL),
    "second inverts": (1, lambda sound: -sound[:, 1], Fault.INVERTED),
}


@pytest.mark.parametrize("start_s", [0, 4.303])
@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_microphone_is_named_and_does_not_cut_the_talker(scene, alone, name, start_s):
    (channel, change, fault), microphones = BREAKS[name], alone[0][: 9 * RATE].copy()
    microphones[round(start_s * RATE) :, channel] = change(microphones[round(start_s * RATE) :])
    engine = fed_engine(scene.cues)
    output = finished(engine, microphones)
    assert lost_percent(alone[0][: 9 * RATE, int(fault is Fault.FIRST_DEAD)], output) <= 2
    assert list(engine.faults) == [fault]
    assert start_s < engine.faults[fault] < start_s + 2.5


@pytest.mark.xfail(reason="it costs about 1.1 dB", raises=AssertionError)
def test_an_inverted_microphone_does_not_mislead_the_bearing(scene):
    cues = [Cues(c.time_s, tuple(replace(face, bearing_deg=0) for face in c.faces)) for c in scene.cues]
    right, inverted = (
        scene.gain_db(run_engine(scene.microphones * [1, sign], cues, geometry=Geometry(0.058, 75))) for sign in (1, -1)
    )
    assert inverted > right - 1


def test_one_microphone_counts_as_the_room_and_the_beam_is_back_with_the_other(scene):
    microphones, engine = scene.microphones.copy(), fed_engine(scene.cues)
    microphones[8 * RATE : 10 * RATE, 0] = 0
    first = engine.process(microphones[: 9 * RATE])
    assert (engine.state, engine.sending) == (State.ONE_MICROPHONE, Sending.ROOM)
    output = np.concatenate([first, finished(engine, microphones[9 * RATE :])])
    assert scene.gain_db(output, slice(11 * RATE, None)) > 8


@pytest.mark.parametrize(("spacing_m", "bearing_deg", "rt60_s"), [(0.02, 0, 0.15), (0.06, 80, 0.7), (0.5, 70, 0.3)])
def test_a_working_pair_is_left_alone(scene, spacing_m, bearing_deg, rt60_s):
    response = Room(rt60_s, spacing_m).response(bearing_deg, 0.6, np.random.default_rng(0))
    sound = heard(scene.voice / scene.voice.std(), response / np.linalg.norm(response)) + hiss((16 * RATE, 2), 3e-3)
    _, is_trusted = take_in(np.float32(sound.T * [[1], [0.3]]), np.zeros(len(sound), np.float32), faults := {})
    assert faults == {}
    assert is_trusted.mean() > 0.95


def test_a_knock_on_one_microphone_in_a_quiet_room_is_no_fault():
    sound = hiss((2, 3 * RATE), 1e-4)
    sound[0, RATE : 2 * RATE] += 0.3 * np.sin(2 * np.pi * 120 * TIMES_S[:RATE]) * np.exp(-TIMES_S[:RATE] / 0.02)
    take_in(np.float32(sound), np.zeros(3 * RATE, np.float32), faults := {})
    assert faults == {}


def test_sound_that_fades_into_digital_silence_is_no_fault(scene):
    gain = np.clip(np.sin(2 * TIMES_S), 0, None) ** 4
    sound = np.rint(scene.microphones.T * gain * 2**15) / 2**15
    take_in(np.float32(sound), np.zeros(len(gain), np.float32), faults := {})
    assert faults == {}


@pytest.mark.parametrize("level", [2**-15, 1e-3])
def test_an_idle_far_end_costs_nothing(scene, clean_gain_db, level):
    output = run_engine(scene.microphones, scene.cues, hiss(len(scene.talker), level))
    assert scene.gain_db(output) > clean_gain_db - 0.1


def test_a_far_end_on_headphones_soon_costs_nothing(scene, clean_gain_db):
    output = run_engine(scene.microphones, scene.cues, scene.neighbour[::-1])
    assert scene.gain_db(output) > clean_gain_db - 0.5


def test_a_quiet_far_end_with_a_loud_echo_is_still_removed(scene):
    echo = in_room(0 * scene.voice, np.roll(scene.neighbour, 700))[0]
    output = run_engine(echo, [], 5e-4 * scene.neighbour / scene.neighbour.std())
    assert level_db(output[SETTLED], echo[SETTLED, 0]) < -35


POISONS = {
    Fault.INTAKE_DIVERGED: lambda engine, _: engine._path._intake._canceller._filters,
    Fault.ESTIMATOR_DIVERGED: lambda engine, _: engine._loop._beams._estimator.history.spectra,
    Fault.FINISHER_DIVERGED: lambda _, finisher: finisher._network._state,
}


@pytest.mark.parametrize("fault", POISONS, ids=lambda fault: fault.name)
def test_a_stage_that_diverges_starts_anew_within_a_second_and_says_so(scene, alone, fault):
    far_end = hiss(len(alone[1]), 0.01)
    microphones = alone[0] + 0.1 * np.roll(far_end, 500)[:, None]
    engine = fed_engine(scene.cues, finisher=(finisher := PostFilter()))
    first = engine.process(microphones[: 6 * RATE], far_end[: 6 * RATE])
    POISONS[fault](engine, finisher)[:] = np.nan
    output = np.concatenate([first, finished(engine, microphones[6 * RATE :], far_end[6 * RATE :])])
    assert list(engine.faults) == [fault]
    assert 6 <= engine.faults[fault] < 7
    assert np.isfinite(output).all()
    assert si_sdr(alone[1][7 * RATE :], output[7 * RATE :]) > 12
    assert engine._path._talkers._beams[0].is_sound
    assert engine._path._diverged_at[fault] < 700


def test_cues_that_are_not_numbers_count_as_no_face(scene, clean_gain_db):
    cues = [Cues(c.time_s, (replace(c.faces[0], opening=np.nan),)) if 3 < c.time_s < 3.2 else c for c in scene.cues]
    engine = fed_engine(cues)
    assert scene.gain_db(finished(engine, scene.microphones)) > clean_gain_db - 0.5
    assert list(engine.faults) == [Fault.DETECTOR_DIVERGED]
