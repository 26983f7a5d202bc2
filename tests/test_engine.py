"""The engine on the generated talker: what it keeps, what it removes, and what it never does."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from helpers import SETTLED, later, level_db, run_engine, still_face
from lipbeam import Engine, Geometry, LipbeamError
from lipbeam.audio.dc import SHARE
from lipbeam.audio.finisher import Blend
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.estimator import Estimator
from lipbeam.engine.gate import State
from lipbeam.messages import Cues, FaceCue
from lipbeam.speaking.change import misfit
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.metrics import lost_percent, si_sdr
from lipbeam_tools.simulation.room import Room, at_level, heard


def with_faces(cues, **changes):
    return [Cues(c.time_s, tuple(replace(face, **changes) for face in c.faces)) for c in cues]


@pytest.fixture(scope="module")
def output(scene):
    return run_engine(scene.microphones, scene.cues)


def test_the_talker_is_kept_and_the_neighbour_removed(scene, output):
    assert len(output) == len(scene.microphones)
    assert scene.gain_db(output) > 9
    assert lost_percent(scene.talker, output) < 3
    assert abs(level_db(output, scene.talker)) < 2


def test_linear_filtering_alone_separates(scene):
    assert scene.gain_db(run_engine(scene.microphones, scene.cues, finisher=Blend())) > 7


def test_the_lips_and_not_the_seat_decide_who_is_kept(scene):
    microphones, neighbour = in_room(scene.neighbour, scene.voice)  # now the talker sits off to the side
    talker = microphones[:, 0] - neighbour
    assert si_sdr(talker[SETTLED], run_engine(microphones, scene.cues)[SETTLED]) > 6


IN_DOUBT = pytest.mark.xfail(reason="with no network, doubt lets both voices through", raises=AssertionError)


@pytest.mark.parametrize(("bearing_deg", "is_talker"), [(0, True), pytest.param(50, False, marks=IN_DOUBT)])
def test_the_bearing_decides_when_the_lips_say_nothing(scene, bearing_deg, is_talker):
    cues = [Cues(n / 25, (FaceCue(0, 0.9, 0.25, bearing_deg),)) for n in range(len(scene.cues))]
    output = run_engine(scene.microphones, cues, geometry=Geometry(0.058, 75), finisher=Blend())
    assert (scene.gain_db(output) > 4) if is_talker else (scene.gain_db(output) < -4)


def test_the_lips_overrule_a_wrong_geometry(scene):
    output = run_engine(scene.microphones, with_faces(scene.cues, bearing_deg=50), geometry=Geometry(0.058, 75))
    assert scene.gain_db(output, slice(10 * RATE, None)) > 4


def test_a_lone_talker_is_left_alone(scene):
    microphones, talker = in_room(scene.voice, 0 * scene.neighbour)
    output = run_engine(microphones, scene.cues)
    assert si_sdr(talker[SETTLED], output[SETTLED]) > 18
    assert lost_percent(talker, output) == 0


def test_a_lone_neighbour_is_removed(scene):
    microphones, _ = in_room(0 * scene.voice, scene.neighbour)
    assert level_db(run_engine(microphones, still_face(16))[SETTLED], microphones[SETTLED, 0]) < -20


def test_the_microphone_passes_untouched_until_a_face_is_seen(scene):
    engine = Engine()
    output = engine.process(scene.microphones[: 4 * RATE])
    assert engine.state is State.PASSING_ROOM
    # All that goes is the offset: what two low-passes at POLE_HZ leave.
    first, low_pass = scene.microphones[: len(output), 0], ([SHARE**2], np.poly([1 - SHARE] * 2))
    first = first - first[:BLOCK].mean()
    assert output == pytest.approx(first - signal.lfilter(*low_pass, first), abs=1e-5)


@pytest.mark.parametrize("fault", ["face leaves", "camera fails", "mouth is covered"])
def test_the_talker_stays_audible_without_their_lips(scene, fault):
    rest = {"face leaves": [Cues(c.time_s, ()) for c in scene.cues[250:]], "mouth is covered": still_face(6, 10)}
    output, blind = run_engine(scene.microphones, scene.cues[:250] + rest.get(fault, [])), slice(10 * RATE, None)
    assert scene.gain_db(output, blind) > 6
    assert lost_percent(scene.talker[blind], output[blind]) < 10


def test_the_room_is_not_sent_while_the_talker_is_away_for_five_minutes(scene):
    room = np.tile(in_room(0 * scene.voice, scene.neighbour)[0], (19, 1))
    output = run_engine(np.vstack([scene.microphones, room]), scene.cues)
    minutes = zip(np.array_split(output[-len(room) :], 5), np.array_split(room[:, 0], 5), strict=True)
    assert max(level_db(*minute) for minute in minutes) < -15


def test_a_short_word_after_five_minutes_of_listening_gets_through(scene):
    start = np.flatnonzero(scene.voice)[0]
    room, said = in_room(0 * scene.voice, scene.neighbour)[0], in_room(scene.voice, 0 * scene.neighbour)[0]
    said = said * (np.arange(len(said)) < start + 0.3 * RATE)[:, None]
    microphones = np.vstack([scene.microphones, *[room] * 19, (room + said)[: 3 * RATE]])
    n_frames = round((start / RATE + 0.35) * 25)
    cues = scene.cues + still_face(304, 16) + later(scene.cues[:n_frames], 320) + still_face(1.5, 320 + n_frames / 25)
    output, spoken = run_engine(microphones, cues)[320 * RATE :], said[: 3 * RATE, 0]
    assert output @ spoken / (spoken @ spoken) > 0.5


def test_smiles_while_listening_do_not_count_against_the_words_that_follow(scene):
    room = in_room(0 * scene.voice, scene.neighbour[::-1])[0]
    output = run_engine(np.vstack([room, scene.microphones]), scene.cues + later(scene.cues, 16))[len(room) :]
    assert lost_percent(scene.talker, output) < 3


def test_the_beam_stays_on_a_talker_who_listens_to_two_others(scene):
    second = at_level(heard(scene.neighbour[::-1], Room().response(-50, 1.4, np.random.default_rng(1))), -30)
    room, said = in_room(0 * scene.voice, scene.neighbour)[0] + second, in_room(scene.voice, 0 * scene.neighbour)[0]
    microphones = np.vstack([scene.microphones, room, room, (said + 0.5 * room)[: 2 * RATE]])
    output = run_engine(microphones, scene.cues + still_face(32, 16) + later(scene.cues, 48))
    assert level_db(output[38 * RATE : 48 * RATE], room[6 * RATE :, 0]) < -20
    assert si_sdr(said[: 2 * RATE, 0], output[48 * RATE :]) > 6.7


def test_a_second_face_is_heard_from_its_first_words(scene):
    """The first face has had the beam for a whole scene; then it falls silent and the second speaks."""
    guest = at_level(heard(scene.voice, Room().response(-45, 0.9, np.random.default_rng(1))), -30)
    both = [
        Cues(16 + spoken.time_s, (*still.faces, *(replace(face, seat=1) for face in spoken.faces)))
        for still, spoken in zip(still_face(16), scene.cues, strict=True)
    ]
    output = run_engine(np.vstack([scene.microphones, guest]), scene.cues + both)[len(guest) :]
    assert lost_percent(guest[:, 0], output) < 3


@pytest.mark.parametrize("bearing_deg", [-20, 25])
def test_a_talker_who_moves_is_not_taken_for_a_stranger(scene, bearing_deg):
    moved = at_level(heard(scene.voice, Room().response(bearing_deg, 0.8, np.random.default_rng(1))), -30)
    cues = scene.cues + later(with_faces(scene.cues, position=bearing_deg / 40), 16)
    output = run_engine(np.vstack([in_room(scene.voice, 0 * scene.neighbour)[0], moved]), cues)[len(moved) :]
    assert lost_percent(moved[:, 0], output) < 1
    assert si_sdr(moved[:, 0], output) > 22


def test_a_pause_in_a_quiet_room_is_no_reason_to_forget(scene):
    microphones = np.pad(in_room(scene.voice, scene.neighbour)[0], ((0, 4 * RATE), (0, 0)))
    microphones += 1e-3 * np.random.default_rng(0).standard_normal((len(microphones), 1)) * [1, -1]
    estimator, blocks = Estimator(), np.split(microphones.T.astype(np.float32), 200, axis=1)
    beams = list(filter(None, map(estimator.hear, blocks)))
    assert misfit(estimator.history, estimator.seats[0].separator.talker) > 0.12  # as much as a move gives
    assert beams[-1].worth_s > 12


def test_the_filter_follows_a_neighbour_who_moves(scene):
    moved = at_level(heard(scene.neighbour, Room().response(-55, 1.4, np.random.default_rng(1))), -30)
    second = in_room(scene.voice, 0 * scene.neighbour)[0] + moved
    output = run_engine(np.vstack([scene.microphones, second]), scene.cues + later(scene.cues, 16))[len(second) :]
    assert si_sdr(scene.talker[4 * RATE :], output[4 * RATE :]) > 6


def test_the_far_end_is_not_sent_back(scene):
    echo = at_level(heard(np.roll(scene.neighbour, 700), Room().response(70, 0.2, np.random.default_rng(1))), -20)
    output = run_engine(in_room(scene.voice, 0 * scene.neighbour)[0] + echo, scene.cues, scene.neighbour)
    assert si_sdr(scene.talker[SETTLED], output[SETTLED]) > 12
    faceless = run_engine(echo, [], scene.neighbour)
    assert level_db(faceless[SETTLED], echo[SETTLED, 0]) < -35


def test_output_depends_on_at_most_32_ms_of_later_input(scene, output):
    cut = 7 * RATE + 77
    changed = np.vstack([scene.microphones[:cut], np.ones((RATE, 2))])
    other = run_engine(changed, [cues for cues in scene.cues if cues.time_s < cut / RATE])
    assert other[: cut - 512] == pytest.approx(output[: cut - 512], abs=1e-6)


@pytest.mark.parametrize("gain_db", [-30, 20])
def test_level_does_not_matter(scene, output, gain_db):
    gain = 10 ** (gain_db / 20)
    assert scene.gain_db(run_engine(gain * scene.microphones, scene.cues)) == pytest.approx(
        scene.gain_db(output), abs=0.3
    )


@settings(max_examples=5, deadline=None, derandomize=True)
@given(cuts=st.lists(st.integers(0, 2 * RATE), max_size=30))
def test_any_block_size_gives_the_same_output(scene, cuts):
    microphones, engine = scene.microphones[: 2 * RATE], Engine()
    for cues in scene.cues:
        engine.see(cues)
    pieces = [engine.process(piece) for piece in np.split(microphones, sorted(cuts))]
    assert np.array_equal(np.concatenate([*pieces, engine.finish()]), run_engine(microphones, scene.cues))


SOUNDS = {
    "silence": lambda noise: 0 * noise,
    "noise": lambda noise: noise,
    "clipped": np.sign,
    "constant": np.ones_like,
    "identical": lambda noise: noise[:, [0, 0, 0]],
    "one dead": lambda noise: noise * [0, 1, 1],
    "tone": lambda noise: np.sin(np.arange(len(noise)))[:, None] * [1, -1, 1],
    "not numbers": lambda noise: np.where(noise > 2, np.nan, np.where(noise < -2, np.inf, noise)),
}


@settings(max_examples=30, deadline=None, derandomize=True)
@given(parts=st.lists(st.tuples(st.sampled_from(list(SOUNDS)), st.integers(-40, 30)), min_size=1, max_size=4))
def test_any_input_gives_finite_output(scene, parts):
    noise = np.random.default_rng(0).standard_normal((RATE * 3 // 4, 3))
    sound = np.vstack([SOUNDS[kind](noise) * 10.0**exponent for kind, exponent in parts])
    assert np.isfinite(run_engine(sound[:, :2], scene.cues, sound[:, 2])).all()


def test_digital_silence_stays_silent_and_the_engine_wakes_from_it(scene):
    output = run_engine(
        np.vstack([np.zeros((30 * RATE, 2)), scene.microphones]), still_face(30) + later(scene.cues, 30)
    )
    assert not output[: 29 * RATE].any()
    assert scene.gain_db(output[30 * RATE :]) > 7


def test_a_second_finish_gives_nothing(scene):
    engine = Engine()
    assert len(engine.process(scene.microphones[:1000])) + len(engine.finish()) == 1000
    assert len(engine.finish()) == 0


def test_memory_is_flat(scene):
    engine, sizes = Engine(finisher=Blend()), []
    tracemalloc.start()
    for repeat in range(3):
        for cues in later(scene.cues, 16 * repeat):
            engine.see(cues)
        engine.process(scene.microphones)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 200_000


@pytest.mark.parametrize("microphones", [np.zeros(160), np.zeros((2, 160)), np.zeros((160, 2), np.int16)])
def test_the_wrong_kind_of_array_is_refused(microphones):
    with pytest.raises(LipbeamError, match="floats shaped"):
        Engine().process(microphones)
