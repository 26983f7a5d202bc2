"""What is sent at a start, at a restart and on request, measured in the sound and set against what the gate says."""

from dataclasses import replace

import numpy as np
import pytest

from helpers import level_db, passed_db, still_face
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.audio_path import AudioPath
from lipbeam.engine.engine import LateBeams
from lipbeam.engine.estimator import Estimator
from lipbeam.engine.gate import Gate, Sending, State
from lipbeam.engine.loop import Loop
from lipbeam.messages import Cues
from lipbeam_tools.demo.run import in_room

WHOLE_DB = -6
EMPTY = [Cues(n / 25, ()) for n in range(400)]


class Call:
    """The loop as the service sets it up, with a neighbour talking. Its parts can be started anew."""

    def __init__(self, room, cues):
        self.gate, self.room, self.cues, self.sound, self.sent = Gate(), np.float32(room.T), cues, [], []
        self.beams = LateBeams(Estimator())
        self.restart_audio()

    def restart_audio(self):
        self.loop = Loop(AudioPath(None, PostFilter(), self.gate), lambda *heard: self.beams(*heard))
        for cues in self.cues:
            if cues.time_s >= len(self.sent) * BLOCK / RATE:
                self.loop.see(cues)

    def run(self, duration_s):
        """Gives how much of the room passed in each half second."""
        first = len(self.sent)
        for n in range(first, first + round(duration_s * RATE / BLOCK)):
            block = self.room[:, n * BLOCK : (n + 1) * BLOCK]
            self.sound.append(self.loop.step(block, 0 * block[0], n * BLOCK / RATE).copy())
            self.sent.append(self.gate.sending)
        late = np.pad(self.room[0], (self.loop.path.delay, 0))[first * BLOCK :]
        return passed_db(np.concatenate(self.sound[first:]), late)


@pytest.fixture(scope="module")
def room(scene):
    return in_room(0 * scene.voice, scene.neighbour)[0]


@pytest.mark.parametrize(("cues", "n_silent"), [([], range(290, 300)), (EMPTY, range(25, 50))], ids=["blind", "empty"])
def test_a_start_is_silent_until_it_has_looked_and_at_most_three_seconds(room, cues, n_silent):
    call = Call(room, cues)
    assert call.run(4)[-1] > -0.1
    assert (n := call.sent.count(Sending.SILENT)) in n_silent
    assert not np.any(call.sound[:n])
    assert set(call.sent[n:]) == {Sending.ROOM}


def test_neither_a_start_nor_a_restart_sends_the_room_past_a_listener(room):
    call = Call(room, still_face(16))
    assert call.run(6).max() < WHOLE_DB
    call.restart_audio()
    assert call.run(3).max() < -15
    call.beams = LateBeams(Estimator())
    assert call.run(3).max() < -15
    assert Sending.ROOM not in call.sent


def test_what_a_young_beam_lets_through_with_the_talker_is_shown_as_the_room(scene):
    call = Call(scene.microphones, scene.cues)
    call.run(10)
    sound = np.concatenate(call.sound)[call.loop.path.delay :]
    whole = passed_db(sound, scene.microphones[:, 0] - scene.talker) > WHOLE_DB
    shown = (np.reshape(call.sent, (-1, 50)) == Sending.ROOM).any(1)[: len(whole)]
    assert whole.any()
    assert shown[whole].all()
    assert not shown[14:].any()


def test_a_restart_beside_a_grown_beam_owns_up_to_what_passes_until_it_has_grown_too(scene):
    call = Call(scene.microphones, scene.cues)
    call.run(8)
    call.restart_audio()
    call.run(8)
    assert Sending.ROOM not in call.sent[700:800]
    assert Sending.ROOM in call.sent[800:1000]
    assert Sending.ROOM not in call.sent[1500:]


@pytest.mark.parametrize("restart_s", [7, 8.5, 10, 11.5])
def test_a_neighbour_stays_out_when_the_camera_comes_back_after_a_restart(room, restart_s):
    """The detector starts again too, and is unsure at first."""
    unsure = [Cues(c.time_s, (replace(c.faces[0], speech=0.2),)) for c in still_face(0.5, restart_s + 1)]
    call = Call(room, still_face(restart_s) + unsure + still_face(3, restart_s + 1.5))
    call.run(restart_s)
    call.restart_audio()
    assert call.run(3.5).max() < -15


def test_a_restart_with_the_camera_down_holds_the_beam(room):
    call = Call(room, still_face(6))
    call.run(6)
    call.restart_audio()
    assert call.run(5).max() < -15
    assert (call.gate.state, call.gate.sending) == (State.HOLDING, Sending.TALKERS)


def test_with_no_estimator_the_user_is_heard_and_it_counts_as_the_room(scene):
    call = Call(scene.microphones, scene.cues)
    call.beams = lambda *_: None
    assert call.run(4)[-1] > -0.1
    assert set(call.sent) == {Sending.SILENT, Sending.ROOM}


def test_a_second_face_that_opens_the_room_is_shown_as_that(scene):
    """It comes once the first beam has grown, and its lips happen to go with a voice that was being kept out."""
    mimed = zip(still_face(16), scene.cues, strict=True)
    both = [Cues(still.time_s, (*still.faces, replace(moving.faces[0], seat=1))) for still, moving in mimed]
    call = Call(in_room(scene.voice, 0 * scene.neighbour)[0], still_face(7) + both[175:])
    whole = call.run(12) > WHOLE_DB
    assert whole.any()
    assert (np.reshape(call.sent, (-1, 50)) == Sending.ROOM).any(1)[whole].all()


def test_the_room_passes_while_it_is_wanted_and_mute_outranks_that(room):
    call = Call(room, still_face(16))
    call.run(7)
    call.gate.room_wanted = True
    assert call.run(1)[-1] > -0.1
    assert call.gate.sending is Sending.ROOM
    call.gate.muted = True
    call.run(0.5)
    assert not np.any(call.sound[-50:])
    call.gate.muted = call.gate.room_wanted = False
    call.run(2)
    shut = np.array(call.sent[-200:]) == Sending.TALKERS
    assert shut[50:].all()
    assert level_db(np.array(call.sound[-200:])[shut], room[round(8.5 * RATE) : round(10.5 * RATE), 0]) < -15
