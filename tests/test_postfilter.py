"""The last stage: its floor, its strength and its older format."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from helpers import SETTLED, level_db, run_engine, still_face
from lipbeam import LipbeamError
from lipbeam.audio.finisher import N_SIGNALS, TALKER, Context
from lipbeam.audio.least_gain import LeastGain
from lipbeam.audio.most_gain import MostGain
from lipbeam.audio.network import N_STATE, open_network
from lipbeam.audio.network_file import read_network
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.postfilter_inputs import CONTEXT_SCALES, N_CONTEXT, N_FEATURES, NetworkInputs, log_level
from lipbeam.audio.stft import N_BINS, RATE
from lipbeam.shipped import SHIPPED_POST_FILTER
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.metrics import lost_percent, si_sdr
from lipbeam_tools.postfilter.fingerprint import NOTE, fingerprint

FORMAT_1 = Path(__file__).parent / "data/postfilter-format-1.onnx"


@pytest.fixture(scope="module")
def room(scene):
    return in_room(0 * scene.voice, scene.neighbour)[0]


def test_the_shipped_network_was_trained_behind_this_engine():
    """If this fails, the engine has changed what the network reads: run `make models`."""
    trained_behind = np.array(read_network(SHIPPED_POST_FILTER).notes[NOTE].split(), float)
    assert fingerprint() == pytest.approx(trained_behind, abs=0.02)


def test_the_quick_logarithm_is_the_logarithm():
    powers, out = np.geomspace(1e-9, 1e6, N_BINS, dtype=np.float32), np.empty(N_BINS, np.float32)
    log_level(powers, 3.0, out)
    assert out == pytest.approx(0.2 * np.log(3 * powers + 1e-6) + 0.8, abs=0.0012)


def test_the_features_of_digital_silence_are_finite():
    features, nothing = np.empty((N_FEATURES, 3, N_BINS), np.float32), np.zeros((3, N_SIGNALS, N_BINS), np.complex64)
    NetworkInputs()(nothing, np.zeros((3, N_CONTEXT), np.float32), features)
    assert np.isfinite(features).all()


def test_a_pause_is_a_faint_steady_floor(scene):
    microphones = np.pad(in_room(scene.voice, 0 * scene.neighbour)[0][: 8 * RATE], ((0, 6 * RATE), (0, 0)))
    microphones += 1e-4 * np.random.default_rng(0).standard_normal(microphones.shape)
    pause = run_engine(microphones, scene.cues[:200] + still_face(6, 8))[10 * RATE :]
    levels_db = 10 * np.log10((pause.reshape(-1, RATE // 5) ** 2).mean(1))
    assert -85 < levels_db.min() < levels_db.max() < min(levels_db.min() + 4, -68)


@pytest.mark.parametrize("strength_db", [0, 12])
def test_strength_limits_what_is_taken_away(room, strength_db):
    output = run_engine(room, still_face(16), finisher=PostFilter(strength_db=strength_db))
    assert level_db(output[SETTLED], room[SETTLED, 0]) == pytest.approx(-strength_db, abs=0.7)


@pytest.mark.parametrize("strength_db", [-3, float("nan")])
def test_a_strength_below_zero_is_refused(strength_db):
    with pytest.raises(LipbeamError, match="from 0 dB up"):
        PostFilter(strength_db=strength_db)


def test_a_network_of_format_1_still_keeps_the_talker_and_removes_the_room(scene, room):
    output = run_engine(scene.microphones, scene.cues, finisher=PostFilter(FORMAT_1))
    assert scene.gain_db(output) > 9
    assert lost_percent(scene.talker, output) < 3
    alone, talker = in_room(scene.voice, 0 * scene.neighbour)
    for microphones in (alone, alone[:, [0, 0]]):
        output = run_engine(microphones, scene.cues, finisher=PostFilter(FORMAT_1))
        assert lost_percent(talker, output) < 2
        assert si_sdr(talker, output) > 12
    assert level_db(run_engine(room, still_face(16), finisher=PostFilter(FORMAT_1))[SETTLED], room[SETTLED, 0]) < -20


def test_the_kernel_gives_what_onnxruntime_gives_for_the_same_file():
    network, session = open_network(SHIPPED_POST_FILTER), onnxruntime.InferenceSession(SHIPPED_POST_FILTER)
    rng, state = np.random.default_rng(0), np.zeros((1, N_STATE), np.float32)
    for _ in range(50):
        network.features[:], row = rng.normal(0, 0.4, network.features.shape), rng.random((1, N_CONTEXT), np.float32)
        gains, state = session.run(None, {"features": network.features, "context": np.tanh(row), "state": state})
        assert network(row * CONTEXT_SCALES, Context()) == pytest.approx(gains, abs=1e-4)


def test_a_network_with_other_layers_is_refused():
    with pytest.raises(LipbeamError, match=r"has no pool of shape \(3, 3\)"):
        read_network(SHIPPED_POST_FILTER).weights(np.dtype([("pool", np.float32, (3, 3))]))


@pytest.mark.parametrize(("may_hold_echo", "is_kept"), [(0, True), (1, False)])
def test_the_least_gain_does_not_hold_up_what_may_be_echo_at_the_top_of_the_band(may_hold_echo, is_kept):
    spectra, out = np.zeros((N_SIGNALS, N_BINS), np.complex64), np.zeros(N_BINS, np.complex64)
    spectra[TALKER, -8:] = 10
    context = Context(face_seen=1, lips_shown=1, speech=1, may_hold_echo=may_hold_echo)
    LeastGain()(spectra, context, 1.0, np.zeros(N_BINS, np.float32), out)
    assert (abs(out[-1]) > 4) == is_kept


@pytest.mark.parametrize(
    ("n_still", "now", "is_open"),
    [(600, {}, True), (800, {}, False), (800, {"speech": 0.5}, True), (800, {"speaks": 0.75}, True)],
    ids=["a held note", "listening", "lips move or are covered", "the sound is surely theirs"],
)
def test_after_long_listening_a_voice_passes_only_on_a_sign_that_it_is_the_talkers(n_still, now, is_open):
    most_gain, still = MostGain(), {"face_seen": 1, "has_place": 1, "speech": 0.03, "speaks": 0.3}
    for _ in range(n_still):
        most_gain(Context(**still))
    assert most_gain(Context(**still | now)) == pytest.approx(float(is_open), abs=0.02)


@pytest.mark.parametrize("is_recording", [False, True])
def test_only_a_call_is_held_to_the_lips_beside_a_beam_that_is_older_than_the_network(is_recording):
    """The offline method's first beam rests on half a minute of sound, and its first words must not wait."""
    gain = MostGain()(Context(face_seen=1, speech=0.05, worth_s=30, is_recording=is_recording))
    assert gain == pytest.approx(float(is_recording), abs=0.02)


def test_the_least_gain_leaves_no_edge_in_a_voice_whose_upper_half_is_faint():
    spectra, out = np.zeros((N_SIGNALS, N_BINS), np.complex64), np.zeros(N_BINS, np.complex64)
    spectra[TALKER] = np.logspace(0.5, -3.5, N_BINS)
    LeastGain()(spectra, Context(face_seen=1, lips_shown=1, speech=1), 1.0, np.zeros(N_BINS, np.float32), out)
    gains = abs(out / spectra[TALKER])
    assert gains[0] == pytest.approx(0.5)
    assert abs(np.diff(gains)).max() < 0.01


@pytest.mark.parametrize(
    ("spells", "size", "is_held_up"),
    [
        ([(300, {}, 0)], 1, False),
        ([(300, {}, 0)], 3, True),
        ([(30, {}, 0)], 1, True),
        ([(300, {}, 1)], 1, True),
        ([(300, {"lips_shown": 0}, 0)], 1, True),
        ([(300, {}, 0), (2000, {"speech": 1}, 1)], 1, True),
    ],
    ids=["the room", "a word above it", "a missed word", "a laugh that was kept", "a mask", "a room long gone"],
)
def test_lips_that_move_do_not_bring_back_what_was_removed_while_they_were_still(spells, size, is_held_up):
    least_gain, spectra, noise = LeastGain(), np.zeros((N_SIGNALS, N_BINS), np.complex64), np.zeros(N_BINS, np.float32)
    spectra[TALKER], still = 1, {"face_seen": 1, "lips_shown": 1, "speech": 0}
    for n_frames, known, gain in spells:
        for _ in range(n_frames):
            least_gain(spectra, Context(**still | known), 1.0, noise, gain * spectra[TALKER])
    for _ in range(30):
        least_gain(size * spectra, Context(**still | {"speech": 1}), 1.0, noise, out := np.zeros(N_BINS, np.complex64))
    assert abs(out) == pytest.approx(0.5 * size * is_held_up, abs=0.01)


@pytest.mark.parametrize(
    ("known", "is_kept"),
    [
        ({}, True),
        ({"keep_now": 0}, True),
        ({"keep_now": 0, "keep_remainder": 0}, False),
        ({"keep_voice": 0}, False),
        ({"face_seen": 0}, False),
        ({"lips_shown": 1, "speech": 0}, False),
    ],
    ids=["speaking", "first word", "silent", "no voice", "gone", "still lips"],
)
def test_behind_a_mask_the_network_cannot_remove_a_voice_that_is_to_be_kept(known, is_kept):
    spectra, out = np.zeros((N_SIGNALS, N_BINS), np.complex64), np.zeros(N_BINS, np.complex64)
    spectra[TALKER] = 1
    LeastGain()(spectra, Context(**{"face_seen": 1} | known), 1.0, np.zeros(N_BINS, np.float32), out)
    assert abs(out) == pytest.approx(0.5 * is_kept)
