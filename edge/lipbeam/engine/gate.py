"""The one object that decides what is sent. The sound obeys it, and the lights, the status and the page read it."""

import ctypes
import enum
from collections.abc import Sized

from lipbeam.audio.finisher import approach
from lipbeam.audio.stft import BLOCK, RATE

PATIENCE_BLOCKS = 3 * RATE // BLOCK  # for a first look and a first beam
N_EMPTY_LOOKS = 8  # frames with no face before the room is taken to be empty: both finders get several tries
# A young beam lets the room through rather than cut the talker. That is not changed here, but it is owned up to.
YOUNG_S = 6.0  # since its face was first seen, or the estimator or the audio path started
PASSED_SHARE = 0.2  # of the microphone's power in the output
POWER_SMOOTHING = 0.1  # per block
LEARNING_BLOCKS = 50  # so that the light does not flicker


class Sending(enum.Enum):
    MUTED = "muted"
    SILENT = "silent"
    TALKERS = "talkers"
    ROOM = "room"


class State(enum.Enum):
    """Why."""

    STARTING = "starting: nothing is sent yet"
    FOLLOWING = "following a face"
    HOLDING = "no face in view: holding the beam"
    LEARNING = "following a face, but the beam is young: other voices pass too"
    PASSING_ROOM = "no face seen yet: passing the whole room"
    ROOM_WANTED = "as asked: passing the whole room"
    NO_BEAM = "no beam has come: passing the whole room"
    ONE_MICROPHONE = "one microphone works: other voices pass while you speak"


STATES = list(State)
WHOLE_ROOM = (State.PASSING_ROOM, State.ROOM_WANTED, State.NO_BEAM)


class Gate(ctypes.Structure):
    """It is plain memory, so that the service's processes can share it and it outlives each. All zeros is closed."""

    _fields_ = (
        # Set from outside.
        ("muted", ctypes.c_bool),
        ("host_muted", ctypes.c_bool),
        ("room_wanted", ctypes.c_bool),
        ("is_stalled", ctypes.c_bool),  # a process that carries the sound is down
        ("starts_open", ctypes.c_bool),  # for recordings, whose first words cannot be said again
        # Kept by the audio path.
        ("room_share", ctypes.c_double),  # how far the last stage may be bypassed: it opens fast, and fades shut
        ("_face_seen", ctypes.c_bool),
        ("_state", ctypes.c_int),
        ("_talker", ctypes.c_int),  # one more than the seat
        ("_n_blocks", ctypes.c_int64),
        ("_n_looks", ctypes.c_int64),
        ("_n_learning", ctypes.c_int64),
        ("_excess_power", ctypes.c_double),
    )

    @property
    def state(self) -> State:
        return STATES[self._state]

    @property
    def sending(self) -> Sending:
        if self.muted or self.host_muted:
            return Sending.MUTED
        if self.is_stalled or self.state is State.STARTING:
            return Sending.SILENT
        is_leaking = self.room_share or self._n_learning or self.state is State.ONE_MICROPHONE
        return Sending.ROOM if is_leaking else Sending.TALKERS

    @property
    def talker(self) -> int | None:
        """The seat whose voice is being sent."""
        return self._talker - 1 if self._talker else None

    @property
    def is_open(self) -> bool:
        return self.sending in (Sending.TALKERS, Sending.ROOM)

    def restart(self) -> None:
        """For a new audio path. That a face has been seen is not forgotten, so a restart does not open the room."""
        self._state = STATES.index(State.PASSING_ROOM if self.starts_open else State.STARTING)
        self._n_blocks = self._n_looks = self._n_learning = 0
        self.room_share, self._excess_power = self.starts_open, 0.0

    def forget_faces(self) -> None:
        """For a new call, after the camera has been off."""
        self._face_seen = False

    def look(self, faces: Sized) -> None:
        self._n_looks += 1
        self._face_seen |= bool(faces)

    def decide(self, faces: Sized, has_beam: bool, is_single: bool) -> None:
        """Once for each block."""
        self._n_blocks += 1
        state = self._choose(faces, has_beam, is_single)
        self._state, self.room_share = STATES.index(state), approach(self.room_share, state in WHOLE_ROOM)

    def witness(self, sent_power: float, heard_power: float, age_s: float, speaker: int | None) -> None:
        """After each block: its power, the microphone's, the beam's age, and the seat that seems to speak."""
        self._talker = 0 if speaker is None or not self.is_open or self.state in WHOLE_ROOM else speaker + 1
        self._excess_power += POWER_SMOOTHING * (sent_power - PASSED_SHARE * heard_power - self._excess_power)
        is_passing = age_s < YOUNG_S and self._excess_power > 0 and sent_power > 0 and not self.room_share
        self._n_learning = LEARNING_BLOCKS if is_passing else max(self._n_learning - 1, 0)

    def _choose(self, faces: Sized, has_beam: bool, is_single: bool) -> State:
        is_patient = self._n_blocks < PATIENCE_BLOCKS
        is_starting = is_patient and self.state is State.STARTING
        if self.room_wanted:
            return State.ROOM_WANTED
        if not self._face_seen:
            return State.STARTING if is_starting and self._n_looks < N_EMPTY_LOOKS else State.PASSING_ROOM
        if is_single:
            return State.ONE_MICROPHONE
        if not has_beam and (is_starting or not is_patient):
            return State.STARTING if is_starting else State.NO_BEAM
        if not faces:
            return State.HOLDING
        return State.LEARNING if self._n_learning else State.FOLLOWING
