"""One random meeting: up to three people in view, and any of other voices, noise, music and the far end's echo."""

from dataclasses import dataclass, replace

import numpy as np
import soxr

from lipbeam.audio.stft import RATE
from lipbeam.geometry import Geometry
from lipbeam.kernel import Bool, Float32, Float64
from lipbeam.messages import Cues
from lipbeam_tools.simulation.capture import automatic_gain, coding_noise, mismatch, through_pair
from lipbeam_tools.simulation.motion import swayed
from lipbeam_tools.simulation.people import (
    HALF_VIEW_DEG,
    N_SAMPLES,
    NEVER,
    TIMES_S,
    Person,
    draw_person,
    drawn_floor,
    filmed,
    shared_floors,
)
from lipbeam_tools.simulation.room import Room, at_level, heard
from lipbeam_tools.simulation.sounds import coloured, excerpt, voice
from lipbeam_tools.simulation.sources import Sources

VLOG_EVERY = 6  # the commonest recording: one person talks to a camera, and nobody else is there
REACH_M = 2.7  # of a speakerphone: a network that has met only near talkers takes a distant one for babble
OTHERS_MANNERS = {(30.0, 0.1): 0.7, (4, 1.5): 0.15, (4, 6): 0.15}
VLOG_MANNERS = {(30.0, 0.1): 0.55, (5, 0.8): 0.35, (1.7, 1.3): 0.1}
FAR_MANNERS = {(30.0, 0.1): 0.4, (5, 4): 0.6}
# How many other voices there are and whether there is noise, with the chance of each without echo and with it.
COMPANY = {
    (0, False): (0.15, 0.4),
    (1, False): (0.39, 0.4),
    (0, True): (0.26, 0.15),
    (1, True): (0.05, 0.05),
    (2, False): (0.15, 0.0),
}


@dataclass(frozen=True)
class Scene:
    microphones: Float32  # (N_SAMPLES, 2)
    far_end: Float64
    talkers: Float32  # (n_faces, N_SAMPLES, 2): each alone at the microphones
    speaking: Bool  # (n_faces, N_SAMPLES)
    other_voices: Float32  # at the first microphone
    moves_s: list[float]  # when someone was first heard from a new place
    cues: list[Cues]
    geometry: Geometry | None


def heard_moving(speaking: Bool, moves_s: float) -> float:
    """When a move can first be heard, which is never if the voice had hardly been heard before it."""
    is_after = moves_s < TIMES_S
    is_heard = (speaking & is_after).any() and (speaking & ~is_after).sum() > 3 * RATE
    return float(TIMES_S[(speaking & is_after).argmax()]) if is_heard else np.inf


class SceneMaker:
    """Levels are in dB from a talker's while they speak."""

    manners: dict[tuple[float, float], float] | None = None  # if set, there is one face, which talks in one of these
    company, echo_share = COMPANY, 0.19

    def __init__(self, sources: Sources, seed: int, has_rival: bool = False) -> None:
        """A rival is a second face whose lips move while a neighbour talks. It either takes turns or only mimes."""
        self.sources, self.rng, self.has_rival = sources, np.random.default_rng(seed), has_rival
        self.is_vlog = seed % VLOG_EVERY == VLOG_EVERY - 1 and not (has_rival or self.manners)
        self.has_mime = has_rival and seed % 2 == 0
        rng = self.rng
        size = rng.uniform((3.2, 3.2, 2.4), (9, 8, 3.4))
        device = size * rng.uniform((0.25, 0.15, 0.28), (0.75, 0.5, 0.4))
        # A camera's or a phone's pair may nearly coincide and face apart, and people sit close to it.
        self.is_camcorder = self.chance(0.26) or self.is_vlog
        self.room = Room(rng.uniform(0.1, 0.7), rng.uniform(0.04, 0.09), tuple(size), tuple(device))
        if self.is_camcorder:
            spacing_m, splay = rng.uniform(0.005, 0.1), max(rng.uniform(-0.2, 1), 0)
            self.room = replace(self.room, rt60_s=rng.uniform(0.15, 0.6), mic_spacing_m=spacing_m, splay=splay)
        self.sway_m = rng.uniform(0.004, 0.022) if self.chance(0.7) else 0.0
        self.bearings_deg: list[float] = []
        self.moves_s: list[float] = []

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def placed(
        self, dry: Float64, places: list[tuple[float, float]], moves_s: float = np.inf, sway_m: float = 0
    ) -> Float64:
        """From the first bearing and distance, and after `moves_s` from the second."""
        later, wet = np.clip(10 * (TIMES_S - moves_s), 0, 1), np.zeros((N_SAMPLES, 2))
        for place, part in zip(places, (dry * (1 - later), dry * later), strict=False):
            if part.any():
                response = self.room.response(*place, self.rng, self.rng.uniform(1, 4))
                response /= np.linalg.norm(response[:, 0])
                wet += swayed(part, response, sway_m, self.rng) if sway_m else heard(part, response)
        return wet

    def elsewhere(self, widest_deg: float = 90) -> float:
        """A bearing that is seldom near a face's."""
        while True:
            bearing_deg = self.rng.uniform(-widest_deg, widest_deg)
            if all(abs(bearing_deg - taken) > 15 for taken in self.bearings_deg) or self.chance(0.1):
                return bearing_deg

    def talker(self, person: Person) -> Float64:
        distance_m = self.rng.uniform(0.4, 1.3 if self.is_camcorder else REACH_M)
        places = [(bearing_deg, distance_m + self.rng.normal(0, 0.05)) for bearing_deg in person.bearings_deg]
        self.moves_s.append(heard_moving(person.speaking, person.moves_s))
        return self.placed(person.dry, places, person.moves_s, self.sway_m)

    def other_voice(self) -> Float64:
        dry, speaking = voice(self.sources.voices, drawn_floor(OTHERS_MANNERS, self.rng), self.rng)
        near, far = (0.4, 1.5) if self.is_camcorder else (0.7, 3)
        places = [(self.elsewhere(), self.rng.uniform(near, far)) for _ in range(2)]
        moves_s = self.rng.uniform(6, 18) if self.chance(0.27) else np.inf
        self.moves_s.append(heard_moving(speaking, moves_s))
        return self.placed(dry, places, moves_s, self.sway_m) * 10 ** (self.rng.normal(-1.5, 3.5) / 20)

    def dry_noise(self) -> Float64:
        kind = self.rng.random()
        if kind < 0.17:  # babble
            return np.sum([at_level(excerpt(self.sources.voices, N_SAMPLES, self.rng), 0) for _ in range(5)], 0)
        if kind < 0.23:  # a fan, a tap
            return coloured(coloured(self.rng.standard_normal(N_SAMPLES), self.rng), self.rng)
        if kind < 0.29:  # typing, cutlery
            knocks = self.rng.exponential(1, N_SAMPLES) * (self.rng.random(N_SAMPLES) < self.rng.uniform(2, 9) / RATE)
            ring = np.exp(-np.arange(1600) / self.rng.uniform(30, 300))[:, None]
            return coloured(heard(knocks, ring)[:, 0] * self.rng.standard_normal(N_SAMPLES), self.rng)
        return excerpt(self.sources.noises, N_SAMPLES, self.rng)

    def noise(self) -> Float64:
        dry = at_level(self.dry_noise(), 0)
        if self.chance(0.3):
            dry += at_level(self.dry_noise(), self.rng.uniform(-12, 0))
        if self.chance(0.6):
            return self.room.all_around(dry, self.rng)
        return self.placed(dry, [(self.elsewhere(), self.rng.uniform(0.7, 3))])

    def echo(self, far_end: Float64) -> Float64:
        """From a loudspeaker that is late and overdriven, and may have its own clock, slip or be moved."""
        drive = 10 ** self.rng.uniform(-0.5, 0.5) / (np.abs(far_end).max() + 1e-9)
        played = coloured(np.tanh(drive * far_end + self.rng.uniform(0, 0.15) * (drive * far_end) ** 2), self.rng)
        if self.chance(0.3):
            played = np.resize(soxr.resample(played, RATE, RATE * (1 + self.rng.normal(0, 1.5e-4))), N_SAMPLES)
        while self.chance(0.35):  # on a busy computer it runs dry, and all that follows comes later
            gap = np.zeros(round(RATE * 10 ** self.rng.uniform(-2.3, -0.8)))
            played = np.insert(played, self.rng.integers(N_SAMPLES), gap)[:N_SAMPLES]
        if self.chance(0.15):
            played *= 10 ** (np.interp(TIMES_S, np.arange(48) / 2, self.rng.normal(0, 3, 48)) / 20)
        delay = round(RATE * (self.rng.uniform(0, 0.1) if self.chance(0.8) else self.rng.uniform(0.1, 0.48)))
        places = [(self.rng.uniform(-90, 90), self.rng.uniform(0.15, 0.8)) for _ in range(2)]
        moves_s = self.rng.uniform(5, 18) if self.chance(0.2) else np.inf
        return self.placed(np.pad(played, (delay, 0))[:N_SAMPLES], places, moves_s)

    def people(self, may_hold: bool) -> list[Person]:
        floors, people = shared_floors(self.rng.choice([1, 2, 3], p=[0.72, 0.25, 0.03]), self.rng), []
        if manners := VLOG_MANNERS if self.is_vlog else self.manners:
            floors = [drawn_floor(manners, self.rng)]
        if self.has_rival and not self.has_mime:
            floors = shared_floors(2, self.rng, joining_share=1)
        for n in self.rng.permutation(len(floors)):
            self.bearings_deg.append(self.elsewhere(20 if self.is_camcorder else 50))
            people.append(draw_person(self.sources, floors[n], self.bearings_deg[-1], self.rng, may_hold))
        if self.has_mime:
            mime = draw_person(self.sources, drawn_floor(VLOG_MANNERS, self.rng), self.elsewhere(50), self.rng)
            people.append(replace(mime, dry=0 * mime.dry, speaking=NEVER))
        return people

    def scene(self, faceless: bool = False) -> Scene:
        """A faceless one never shows anyone, and always has echo."""
        rng, company, has_echo = self.rng, self.company, faceless or self.chance(self.echo_share)
        n_voices, has_noise = list(company)[rng.choice(len(company), p=[odds[has_echo] for odds in company.values()])]
        n_voices = max(n_voices, int(self.has_rival))
        if self.is_vlog:
            has_echo, n_voices = False, 0
        is_mono = self.chance(0.3 if self.is_vlog else 0.13)
        # With one microphone, nothing tells a voice behind still lips from a neighbour's.
        people = self.people(may_hold=not (is_mono and n_voices))
        nothing: Float64 = np.zeros((N_SAMPLES, 2))
        talkers = [self.talker(person) * 10 ** (rng.normal(0, 2) / 20) for person in people]
        others = sum((self.other_voice() for _ in range(n_voices)), nothing) / np.sqrt(max(n_voices, 1))
        noise_db = -16 if self.is_vlog else -10 if n_voices or has_echo else -4
        noise = at_level(self.noise(), rng.normal(noise_db, 5)) if has_noise else nothing
        hiss = rng.standard_normal((N_SAMPLES, 2))
        if self.chance(0.4):
            hiss = self.room.diffuse(np.stack([coloured(channel, rng) for channel in hiss.T], 1)) + 0.2 * hiss
        far_end: Float64 = 0 * TIMES_S
        echo = nothing
        if has_echo:
            far_end = voice(self.sources.voices, drawn_floor(FAR_MANNERS, rng), rng)[0]
            far_end += at_level(coloured(rng.standard_normal(N_SAMPLES), rng), rng.uniform(-60, -20))
            echo = at_level(self.echo(far_end), rng.uniform(-8, 16))
        rest = others + noise + echo + at_level(hiss, rng.uniform(-48, -15 if faceless else -24))

        second = mismatch(N_SAMPLES, rng)
        parts = np.array([through_pair(part, second) for part in (*talkers, rest)])
        gain = np.full(N_SAMPLES, 10 ** (rng.uniform(-60, -10) / 20), np.float32)
        if not has_echo and self.chance(0.5 if self.is_camcorder else 0.05):
            gain *= automatic_gain(parts.sum(0), rng)
        parts *= gain[:, None]
        if self.is_camcorder and self.chance(0.7):
            for part in parts:
                part[:, 1] += coding_noise(part, rng)
        if is_mono:
            parts[:, :, 1] = parts[:, :, 0]

        is_aimed = self.chance(0.6) and not (faceless or self.is_camcorder)
        aim_error_deg = rng.normal(0, 7) if self.chance(0.96) else rng.uniform(-60, 60)
        is_in_step = self.chance(0.25 if self.is_camcorder else 0.8)  # editors and uploads shift a file's sound
        return Scene(
            parts.sum(0),
            at_level(far_end, rng.uniform(-40, -15)),
            parts[:-1],
            np.array([person.speaking for person in people]),
            gain * others[:, 0],
            [time_s for time_s in self.moves_s if time_s < np.inf],
            [] if faceless else filmed(people, aim_error_deg if is_aimed else None, is_in_step, rng),
            Geometry(self.room.mic_spacing_m, 2 * HALF_VIEW_DEG) if is_aimed else None,
        )
