"""The audio path's view of the people: their newest cues and beams, and what the last stage is told of them."""

import math
from collections import defaultdict

from lipbeam.audio.finisher import Context
from lipbeam.geometry import Geometry
from lipbeam.messages import UNDECIDED, Beam, Cues, FaceCue
from lipbeam.speaking.floor import floor_holder, keep, speaks_now

CUE_LIFE_BLOCKS = 30  # cues older than this mean that the camera has failed
GROWN_S = 4.0  # an estimator that has started anew lets the room through until it is so old
OPENING_MEMORY_S, SPREAD_MEMORY_S = 0.4, 5.0
MIN_OPENING_SPREAD = 0.012  # about half of what speech gives, so that still lips are not magnified


class Opening:
    """The talker's lip opening against its own recent mean and spread, which differ from face to face."""

    def __init__(self) -> None:
        self.value = self.change = 0.0
        self._mean = self._variance = 0.0
        self._time_s = -math.inf

    def see(self, opening: float, time_s: float) -> None:
        period_s, self._time_s = max(time_s - self._time_s, 1e-3), time_s
        self._mean += (opening - self._mean) * min(period_s / OPENING_MEMORY_S, 1)
        self._variance += ((opening - self._mean) ** 2 - self._variance) * min(period_s / SPREAD_MEMORY_S, 1)
        value = (opening - self._mean) / math.sqrt(self._variance + MIN_OPENING_SPREAD**2)
        self.value, self.change = value, (value - self.value) * 0.04 / period_s


class Talkers:
    def __init__(self, geometry: Geometry | None) -> None:
        self.faces: dict[int, FaceCue] = {}
        self._geometry, self._seat, self._n_unseen = geometry, 0, 0
        self._beams: dict[int, Beam] = {}
        self._decisions = {0: UNDECIDED}
        self._openings: dict[int, Opening] = defaultdict(Opening)
        self._leads_s: dict[int, float] = {}
        self.speech = 0.0  # the probability that whoever has the floor is speaking

    @property
    def speaker(self) -> int | None:
        """The seat that has the floor, while it speaks."""
        return self._seat if self.speech > 0.5 else None

    def see(self, cues: Cues) -> None:
        self.faces, self._n_unseen = {face.seat: face for face in cues.faces}, 0
        for seat, face in self.faces.items():
            self._openings[seat].see(face.opening, cues.time_s)
            if self._geometry and face.bearing_deg is not None:
                self._leads_s[seat] = self._geometry.lead_s(face.bearing_deg)
            else:
                self._leads_s.pop(seat, None)

    def steer(self, beam: Beam) -> None:
        if beam.age_s >= min(max((held.age_s for held in self._beams.values()), default=0), GROWN_S):
            self._beams[beam.seat], self._decisions[beam.seat] = beam, beam.decision

    def step(self, is_single: bool) -> Beam | None:
        """Once for each block. Returns the beam of whoever has the floor, if one has come."""
        self._n_unseen += 1
        if self._n_unseen > CUE_LIFE_BLOCKS:
            self.faces = {}
        # With one microphone the estimator hears nothing, and only the lips are left to go by.
        decisions = dict.fromkeys(self.faces or [self._seat], UNDECIDED) if is_single else self._decisions
        self._seat = floor_holder(self._seat, decisions, self.faces)
        self.speech = speaks_now(decisions[self._seat], self.faces.get(self._seat))
        return self._beams.get(self._seat)

    def context(self, is_single: bool) -> Context:
        beam = None if is_single else self._beams.get(self._seat)
        decision = beam.decision if beam else UNDECIDED
        face, opening = self.faces.get(self._seat), self._openings[self._seat]
        shown = face.readable if face else 0.0
        return Context(
            one_microphone=is_single,
            face_seen=face is not None,
            lips_shown=shown,
            speech=0.5 + shown * (face.speech - 0.5) if face else 0.5,
            opening=shown * opening.value,
            opening_change=shown * opening.change,
            bearing_known=self._seat in self._leads_s and not is_single,
            lead_s=self._leads_s.get(self._seat, 0.0),
            other_speech=max((f.readable * f.speech for f in self.faces.values() if f is not face), default=0.0),
            keep_voice=keep(decision.has_voice),
            keep_now=keep(decision.speaks),
            keep_remainder=keep(decision.in_remainder + decision.in_both),
            lone=decision.in_both,
            in_remainder=decision.in_remainder,
            has_place=decision.has_place,
            worth_s=beam.worth_s if beam else 0.0,
            speaks=decision.speaks,
        )
