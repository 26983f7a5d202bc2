"""The people in view in a random scene: when each speaks, shows and leaves, and what a camera makes of them."""

from dataclasses import dataclass

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.kernel import Bool, Float64
from lipbeam.messages import Cues, FaceCue
from lipbeam_tools.simulation.motion import wander
from lipbeam_tools.simulation.real_lips import real_talker
from lipbeam_tools.simulation.sounds import excerpt, turns, voice
from lipbeam_tools.simulation.sources import Sources
from lipbeam_tools.simulation.stand_in import LipSigns, stand_in_lips

N_SAMPLES = 24 * RATE
TIMES_S = np.arange(N_SAMPLES) / RATE
NEVER = np.zeros(N_SAMPLES, bool)
HALF_VIEW_DEG = 37.5
N_SHAPE = 5
# Usual seconds of talk and of pause, and how often each manner is drawn.
MANNERS = {(30.0, 0.1): 0.3, (5, 0.8): 0.23, (1.7, 1.3): 0.17, (4, 5): 0.13, (0.6, 6): 0.03, (0, 30): 0.14}


@dataclass(frozen=True)
class Person:
    dry: Float64
    speaking: Bool
    in_view: Bool
    lips: LipSigns
    bearings_deg: tuple[float, float]  # before and after `moves_s`
    moves_s: float


def drawn_floor(manners: dict[tuple[float, float], float], rng: np.random.Generator) -> Bool:
    talk_s, pause_s = list(manners)[rng.choice(len(manners), p=list(manners.values()))]
    if not talk_s:  # a listener, who may speak up at last
        return (rng.uniform(3, 20) < TIMES_S) & (rng.random() < 0.5)
    return turns(N_SAMPLES, talk_s, pause_s, rng)


def spell(chance: float, earliest_s: float, longest_s: float, rng: np.random.Generator) -> Bool:
    start_s = rng.uniform(earliest_s, 18)
    return (start_s < TIMES_S) & (start_s + rng.uniform(1, longest_s) > TIMES_S) & (rng.random() < chance)


def shared_floors(n_faces: int, rng: np.random.Generator, joining_share: float = 0.55) -> list[Bool]:
    """The first face has the floor but for the turns of those who join in. The rest are guests who never speak."""
    floors = [drawn_floor(MANNERS, rng)]
    for _ in range(n_faces - 1):
        turn = turns(N_SAMPLES, 4, 5, rng) & (rng.random() < joining_share)
        gap = round(rng.uniform(-0.2, 0.6) * RATE)  # below zero they overlap
        theirs = turn & np.roll(turn, gap) & np.roll(turn, -gap) if gap > 0 else turn | np.roll(turn, gap)
        floors = [*(floor & ~turn for floor in floors), theirs]
    return floors


def draw_person(
    sources: Sources, floor: Bool, bearing_deg: float, rng: np.random.Generator, may_hold: bool = True
) -> Person:
    """With `may_hold` the lips may stand still while the voice goes on, as in a laugh or a sung note."""
    if sources.faces and floor.mean() > 0.9 and rng.random() < 0.2:
        dry, speaking, lips = real_talker(sources.faces[rng.integers(len(sources.faces))], N_SAMPLES, rng)
        return Person(dry, speaking, ~NEVER, lips, (bearing_deg, bearing_deg), np.inf)
    away, dark = spell(0.17, 4, 40, rng), spell(0.14, 3, 12, rng)
    covered = ~NEVER if rng.random() < 0.1 else spell(0.1, 0, 6, rng)
    held = spell(0.16 * may_hold, 4, 7, rng) & floor & ~away
    dry, speaking = voice(sources.voices, floor & ~away & ~np.roll(away, -RATE // 2), rng)
    if held.any() and sources.vocals and rng.random() < 0.4:
        sung = excerpt(sources.vocals, N_SAMPLES, rng)
        dry, speaking = np.where(held, sung / sung.std(), dry), speaking | held
    moves_s = rng.uniform(5, 18) if rng.random() < 0.08 else np.inf
    lips = stand_in_lips(dry, speaking, held, covered, rng)
    return Person(
        dry,
        speaking,
        ~(away | dark),
        lips,
        (bearing_deg, bearing_deg + rng.choice([-1, 1]) * rng.uniform(8, 30)),
        moves_s,
    )


def filmed(people: list[Person], aim_error_deg: float | None, is_in_step: bool, rng: np.random.Generator) -> list[Cues]:
    """With no aim the cues have no bearings."""
    early_s = rng.normal(0.03, 0.04) if is_in_step else rng.uniform(-0.2, 0.2)
    times_s = np.arange(0, TIMES_S[-1], 1 / rng.choice([15, 25, 25, 25, 30]))
    steps = np.rint((times_s + early_s) * 100).astype(int).clip(0, N_SAMPLES * 100 // RATE - 1)
    centre_deg = np.mean([person.bearings_deg[0] for person in people])
    faces: list[list[FaceCue]] = [[] for _ in times_s]
    for seat, person in enumerate(people):
        bearings_deg = np.interp(times_s - min(person.moves_s, 99), (-0.4, 0.1), person.bearings_deg)
        bearings_deg += rng.uniform(0, 2) * wander(len(times_s), 15, rng)
        # The lips' shape moves with them, and tells nothing: there is as much to mislearn as with real ones.
        lips, motion = person.lips, (0.1 + person.lips.speech[steps]).tolist()
        shapes = np.transpose([wander(len(times_s), 1.2, rng) * motion for _ in range(N_SHAPE)]).tolist()
        for n in np.flatnonzero(person.in_view[(times_s * RATE).astype(int)]):
            step, position = steps[n], (bearings_deg[n] - centre_deg) / HALF_VIEW_DEG
            aimed_deg = None if aim_error_deg is None else bearings_deg[n] + aim_error_deg
            speech, opening, readable = lips.speech[step], lips.opening[step], lips.readable[step]
            faces[n].append(FaceCue(seat, speech, opening, aimed_deg, position, readable, tuple(shapes[n])))
    return [Cues(float(time_s), tuple(seen)) for time_s, seen in zip(times_s, faces, strict=True)]
