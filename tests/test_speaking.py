"""Who is heard: the filter's arithmetic, and what it decides when the lips say little, nothing or the wrong thing."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from helpers import SETTLED, fed_engine, finished, later, level_db, run_engine, still_face
from lipbeam import Vision
from lipbeam.audio.stft import RATE
from lipbeam.messages import Cues, Decision, FaceCue
from lipbeam.separation.hermitian import plane_wave
from lipbeam.separation.history import FREQUENCIES_HZ
from lipbeam.speaking.evidence import N_SPAN_INPUTS, N_WHOLE_INPUTS, WHOLE_INPUTS, Evidence
from lipbeam.speaking.filter import MIRRORED, load_speaking, smooth
from lipbeam.speaking.floor import floor_holder
from lipbeam.speaking.place import Compass
from lipbeam_tools.demo.face import talking_pictures
from lipbeam_tools.demo.run import in_room
from lipbeam_tools.metrics import lost_percent, si_sdr
from lipbeam_tools.simulation.room import Room, at_level, heard


@pytest.fixture
def evidence():
    rng = np.random.default_rng(0)
    return Evidence(*(np.float32(rng.normal(0, 1, n)) for n in ((2, 9, N_SPAN_INPUTS), (2, N_WHOLE_INPUTS))))


def test_smoothing_equals_a_sum_over_every_path():
    rng = np.random.default_rng(0)
    start, transitions, scores = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3), rng.normal(0, 2, (5, 3))
    summed = np.zeros((5, 3))
    for path in map(np.array, itertools.product(range(3), repeat=5)):
        likelihood = np.exp(scores[range(5), path].sum())
        summed[range(5), path] += start[path[0]] * transitions[path[:-1], path[1:]].prod() * likelihood
    assert smooth(*map(np.float32, (start, transitions, scores))) == pytest.approx(summed / summed[0].sum(), abs=1e-5)


def test_neither_output_is_favoured(evidence):
    one, other = (load_speaking()(Evidence(evidence.spans[::step], evidence.whole[::step])) for step in (1, -1))
    assert other.states == pytest.approx(one.states[:, MIRRORED], abs=1e-5)
    assert other.states != pytest.approx(one.states, abs=1e-2)


def test_a_move_is_told_by_its_own_signs_alone(evidence):
    """Or the filter would raise alarms in any scene that looks like one in which someone moved."""
    elsewhere = evidence.whole.copy()
    elsewhere[:, : WHOLE_INPUTS.index("worth")] += 1
    one, other = (load_speaking()(Evidence(evidence.spans, whole)) for whole in (evidence.whole, elsewhere))
    assert other.changed == pytest.approx(one.changed)
    assert other.states != pytest.approx(one.states, abs=1e-2)


def test_with_no_geometry_a_voice_from_ahead_is_the_likelier():
    ahead, aside = (Compass(None).fit(plane_wave(2 * np.pi * s * FREQUENCIES_HZ), None)[0] for s in (1e-5, -1.7e-4))
    assert ahead > 0 > aside


def test_a_new_fit_tells_a_move_by_its_own_signs_alone(torch, evidence):
    """Or it would raise alarms in any scene that looks like one in which someone moved."""
    from lipbeam_tools.speaking.fit import TrainableFilter

    elsewhere = evidence.whole.copy()
    elsewhere[:, : WHOLE_INPUTS.index("worth")] += 1
    one, other = map(TrainableFilter().arrays().whole, (evidence.whole, elsewhere))
    assert other[-1] == pytest.approx(one[-1])
    assert other[:-1] != pytest.approx(one[:-1])


def test_the_filter_that_runs_is_the_one_that_was_fitted(torch, evidence):
    from lipbeam_tools.speaking.fit import TrainableFilter

    trainable = TrainableFilter()
    padded = torch.from_numpy(np.pad(evidence.spans, ((0, 0), (3, 0), (0, 0))))[:, :, None]
    states, odds = trainable(padded, torch.from_numpy(evidence.whole)[:, None], (torch.arange(12) >= 3)[:, None])
    belief = trainable.arrays()(evidence)
    assert belief.states == pytest.approx(states[3:, 0].detach().numpy(), abs=1e-4)
    assert belief.changed == pytest.approx(odds.sigmoid().item(), abs=1e-4)


def test_a_guests_smile_does_not_take_the_floor_from_a_talker_who_mumbles():
    talker, guest = Decision(speaks=0.9, has_place=True), Decision(has_voice=0.02, speaks=0.01)
    faces = {0: FaceCue(0, 0.1, 0.2, None), 1: FaceCue(1, 0.99, 0.3, None)}
    assert floor_holder(0, {0: talker, 1: guest}, faces) == 0
    assert floor_holder(0, {0: talker._replace(speaks=0.01), 1: Decision(speaks=0.5)}, faces) == 1


@pytest.mark.parametrize("lips", ["masked", "held"])
def test_a_voice_with_no_lips_to_show_for_it_is_kept_whole(scene, lips):
    microphones, talker = in_room(scene.voice, 0 * scene.neighbour)
    masked = [Cues(c.time_s, (replace(c.faces[0], readable=0.0),)) for c in still_face(16)]
    cues = masked if lips == "masked" else scene.cues[:225] + still_face(5, 9) + scene.cues[350:]
    output = run_engine(microphones, cues)
    assert lost_percent(talker, output) < 1
    assert si_sdr(talker, output) > 18


def test_a_wrong_start_does_not_lock_onto_the_neighbour(scene, model):
    """For the first 8 s the lips happen to go with the neighbour, and the talker is silent."""
    vision, start = Vision(model), 8 * RATE
    mimed = [vision(picture, n / 25) for n, picture in enumerate(talking_pictures(scene.neighbour[:start]))]
    neighbour = in_room(0 * scene.voice, scene.neighbour)[0][:start]
    output = run_engine(np.vstack([neighbour, scene.microphones]), mimed + later(scene.cues, 8))
    assert level_db(output[4 * RATE : start], neighbour[4 * RATE :, 0]) > -3
    assert scene.gain_db(output[start:], slice(8 * RATE, None)) > 7


@pytest.mark.parametrize("speech", [0.02, 0.9], ids=["poster", "smiling"])
def test_a_silent_second_face_costs_the_talker_little(scene, speech):
    guest = [replace(c.faces[0], seat=1, speech=speech, position=-0.6) for c in still_face(16)]
    cues = [Cues(c.time_s, (*c.faces, face)) for c, face in zip(scene.cues, guest, strict=True)]
    assert scene.gain_db(run_engine(scene.microphones, cues)) > 9


def test_two_faces_take_turns_and_the_room_stays_out(scene):
    turn = np.arange(len(scene.voice)) // (4 * RATE) % 2 == 1
    second = at_level(heard(scene.voice * turn, Room().response(-40, 0.9, np.random.default_rng(1))), -33)
    first = at_level(in_room(scene.voice * ~turn, 0 * scene.neighbour)[0], -33)
    room = at_level(in_room(0 * scene.voice, scene.neighbour)[0], -33)
    cues = []
    for said, still in zip(scene.cues, still_face(16), strict=True):
        faces = (*still.faces, *said.faces) if turn[round(said.time_s * RATE)] else (*said.faces, *still.faces)
        cues.append(Cues(said.time_s, tuple(replace(face, seat=seat) for seat, face in enumerate(faces))))
    engine, talkers = fed_engine(cues + later(cues, 16)), []
    engine.on_block = lambda _, path: talkers.append(path.gate.talker)
    output, wanted = finished(engine, np.tile(first + second + room, (2, 1)))[len(room) :], (first + second)[:, 0]
    assert si_sdr(wanted, output) > si_sdr(wanted, wanted + room[:, 0]) + 4
    assert lost_percent(wanted, output) < 3
    for seat, spell in enumerate((talkers[1700:1950], talkers[2100:2350])):
        assert spell.count(seat) > 5 * spell.count(1 - seat)


def test_with_one_microphone_a_neighbour_is_hushed_while_the_lips_are_still(scene):
    room = in_room(0 * scene.voice, scene.neighbour)[0][:, [0, 0]]
    assert level_db(run_engine(room, still_face(16))[SETTLED], room[SETTLED, 0]) < -15
