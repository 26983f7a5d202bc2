"""Decide which face is talking and which output of the separator is theirs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32, Float64
from lipbeam.separation.hermitian import plane_wave
from lipbeam.separation.history import FREQUENCIES_HZ, History
from lipbeam.separation.iva import Expectation, Separator
from lipbeam.speaking.evidence import (
    Compass,
    distance,
    envelopes,
    fading_weights,
    presence,
    silence_evidence,
    synchrony_evidence,
    unison,
)
from lipbeam.speaking.lips import Lips

FADE_S = 10.0  # of the lips' evidence: steadiness against how soon a new talker is believed
HYSTERESIS = 1.0  # the lead in evidence that it takes to change output or face
TRACE = 3.5  # the log of the power ratio, 15 dB, from which one output may be only a trace of the other
SURE = 3.0  # the evidence from the lips alone at which the talker's place is remembered
MIN_SURE_S = 6.0  # and the sound that it takes to know the place
RECENT_STEPS = 125  # 4 s, in which the lips must have been speaking
ONE_PLACE = 0.12  # the distance between covariances below which they are more likely one source than two
UNISON = 0.75  # and the correlation of loudness above which they are: lower lets a lone neighbour through
MIN_UNISON_S = 3.0  # of evidence: a filter that has just begun leaks so much that any two sources swell together
BEARING_WORTH_S = 0.1  # a bearing knows nothing of the room's echoes
PLACE_WORTH_S = 1.5  # more re-converges sooner when someone else moves, and later when the talker does
PRESENT_S = 3.0  # of speech in the history: more keeps first words better, and is slower to follow a talker who moved
ABSENT_WORTH_S = 50.0
MAX_PLACE_EVIDENCE = 2.0
SHARED = 0.5  # of each source's covariance is taken from the other's, or both may seem to lie at the face's bearing
MOVED = 0.35  # of half the picture, about 15 degrees: a face this far from its remembered place has left it


@dataclass(frozen=True)
class Place:
    covariance: Float32
    position: float  # in the picture


@dataclass(frozen=True)
class Verdict:
    """For each output, the log-likelihood ratio that it holds the talker's voice."""

    by_lips: Float64
    by_place: Float64
    lone: float  # the probability that both outputs are one source

    @property
    def evidence(self) -> Float64:
        return self.by_lips + self.by_place

    def swapped(self) -> "Verdict":
        return Verdict(self.by_lips[::-1], self.by_place[::-1], self.lone)


def one_place_evidence(first: Float32, second: Float32) -> float:
    return -3 * float(np.log(distance(first, second) / ONE_PLACE + 1e-3))


class TalkerChoice:
    def __init__(self, lips: Lips, geometry: Geometry | None, fade_s: float = FADE_S) -> None:
        self.seat = 0
        self._sure = False  # the history itself shows the talker's place
        self._lips, self._geometry, self._fade_s = lips, geometry, fade_s
        self._compass = Compass(geometry) if geometry else None
        self._places: dict[int, Place] = {}
        self._first_step = 0  # of the lips' evidence

    def start_anew(self, first_step: int) -> None:
        """The talker has moved: what was learnt of them before this step would now take them for someone else."""
        self._places.pop(self.seat, None)
        self._first_step = first_step

    def expectation(self, spoken_s: float = np.inf) -> Expectation:
        """The talker's place if it has been heard, else their bearing, else straight ahead.

        `spoken_s` is how much of the history they spoke in.
        """
        if place := self._place(self.seat):
            if (absence := 1 - spoken_s / PRESENT_S) > 0:  # the history would aim the beam at whoever else it holds
                return Expectation(place.covariance, PLACE_WORTH_S + ABSENT_WORTH_S * absence, is_held=True)
            return Expectation(place.covariance, 0.0 if self._sure else PLACE_WORTH_S)
        bearing_deg = self._lips.bearings_deg.get(self.seat)
        if self._geometry is None or bearing_deg is None:
            return Expectation(plane_wave(0 * FREQUENCIES_HZ), 0.0)
        return Expectation(plane_wave(2 * np.pi * self._geometry.lead_s(bearing_deg) * FREQUENCIES_HZ), BEARING_WORTH_S)

    def judge(self, history: History, separator: Separator) -> tuple[Verdict, bool]:
        """The verdict on the outputs in their right order, and whether the separator must swap them for that."""
        powers, first_step = envelopes(history, separator.talker)
        steps = first_step + np.arange(powers.shape[1])
        weights = fading_weights(len(steps), self._fade_s) * (steps >= self._first_step)
        # In a quiet room the second source is hiss, from another place, under a trace of the first.
        in_unison = 20 * (unison(powers, weights) - UNISON) if weights.sum() > MIN_UNISON_S else -np.inf
        lone = float(expit(max(one_place_evidence(*separator.sources), in_unison)))
        verdicts = {
            seat: Verdict(self._by_lips(seat, powers, steps, weights), self._by_place(seat, separator.sources), lone)
            for seat in self._lips.bearings_deg or [self.seat]
        }
        self.seat = max(verdicts, key=lambda seat: verdicts[seat].evidence.max() + HYSTERESIS * (seat == self.seat))
        verdict = verdicts[self.seat]

        # A lone source fits both outputs alike. If it is the talker they get the loud one, if not the quiet one.
        first, second = verdict.evidence
        log_ratio = np.log((powers[0].sum() + 1e-20) / (powers[1].sum() + 1e-20))
        lead = (1 - lone) * (first - second) + lone * 3 * np.tanh(max(first, second)) * np.tanh(log_ratio)
        if abs(log_ratio) > TRACE and verdict.by_lips[int(log_ratio < 0)] > HYSTERESIS:
            lead = log_ratio  # a trace of the talker in hiss may fit the lips better than their voice does
        if swap := bool(lead < -HYSTERESIS):
            verdict = verdict.swapped()

        speaking = np.nan_to_num(self._lips.tracks[self.seat].at(steps[-RECENT_STEPS:])[0]).mean() > 0.5
        self._sure = speaking and verdict.by_lips[0] > SURE and history.worth_s > MIN_SURE_S
        if self._sure:
            self._places[self.seat] = Place(separator.sources[int(swap)], self._lips.tracks[self.seat].position)
        return verdict, swap

    def _place(self, seat: int) -> Place | None:
        place = self._places.get(seat)
        return place if place and abs(self._lips.tracks[seat].position - place.position) < MOVED else None

    def _by_lips(self, seat: int, powers: Float32, steps: np.ndarray, weights: Float64) -> Float64:
        """Synchrony counts only while a source sounds, or a listener's smiles would tell against their next words."""
        speech, opening, _ = self._lips.tracks[seat].at(steps)
        return np.array(
            [
                synchrony_evidence(power, opening, present * weights) + silence_evidence(power, speech, weights)
                for power, present in zip(powers, presence(powers), strict=True)
            ]
        )

    def _by_place(self, seat: int, sources: Float32) -> Float64:
        evidence = np.zeros(2)
        bearing_deg = self._lips.bearings_deg.get(seat)
        if self._compass and bearing_deg is not None:
            evidence += [self._compass.evidence(source, bearing_deg) for source in sources - SHARED * sources[::-1]]
        if place := self._place(seat):
            same = [one_place_evidence(source, place.covariance) for source in sources]
            evidence += np.clip(same, -MAX_PLACE_EVIDENCE, MAX_PLACE_EVIDENCE)
        return evidence
