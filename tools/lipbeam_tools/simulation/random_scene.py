"""One random meeting: a talker, and any of other voices, noise, music and the far end's echo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from lipbeam.audio.stft import RATE
from lipbeam.geometry import Geometry
from lipbeam.kernel import Bool, Float64
from lipbeam.messages import Cues
from lipbeam_tools.simulation.room import Room, at_level, heard
from lipbeam_tools.simulation.sounds import coloured, excerpt, mismatched, turns, voice
from lipbeam_tools.simulation.stand_in import stand_in_cues

N_SAMPLES = 24 * RATE
TIMES_S = np.arange(N_SAMPLES) / RATE
# Usual seconds of talk and of pause, and how often each manner is drawn.
MANNERS = {(30.0, 0.1): 0.27, (5, 0.8): 0.25, (1.7, 1.4): 0.25, (5, 5): 0.08, (0.6, 6): 0.05, (0, 30): 0.1}
OTHERS_MANNERS = {(30.0, 0.1): 0.7, (4, 1.5): 0.15, (4, 6): 0.15}


@dataclass(frozen=True)
class Scene:
    microphones: Float64  # (N_SAMPLES, 2)
    far_end: Float64
    talker: Float64  # alone, at the first microphone
    other_voices: Float64  # likewise
    cues: list[Cues]
    geometry: Geometry | None


class SceneMaker:
    """Levels are in dB from the talker's while they speak."""

    def __init__(self, voices: list[Path], noises: list[Path], seed: int) -> None:
        self.voices, self.noises, self.rng = voices, noises, np.random.default_rng(seed)
        size = self.rng.uniform((3.2, 3.2, 2.4), (9, 8, 3.4))
        device = size * self.rng.uniform((0.25, 0.15, 0.28), (0.75, 0.5, 0.4))
        self.room = Room(self.rng.uniform(0.12, 0.75), self.rng.uniform(0.04, 0.09), tuple(size), tuple(device))
        self.bearing_deg = self.rng.uniform(-50, 50)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def floor(self, manners: dict[tuple[float, float], float]) -> Bool:
        talk_s, pause_s = list(manners)[self.rng.choice(len(manners), p=list(manners.values()))]
        return turns(N_SAMPLES, talk_s, pause_s, self.rng)

    def placed(self, dry: Float64, *places: tuple[float, float]) -> Float64:
        """From the first bearing and distance and, if there is a second, from there after some time."""
        responses = [self.room.response(*place, self.rng, self.rng.uniform(0.7, 3)) for place in places]
        later = np.clip(10 * (TIMES_S - self.rng.uniform(5, 18)), 0, 1)
        shares = [1 - later, later] if len(places) > 1 else [np.ones(N_SAMPLES)]
        return sum(
            heard(dry * share, response / np.linalg.norm(response[:, 0]))
            for share, response in zip(shares, responses, strict=True)
        ) + np.zeros((N_SAMPLES, 2))

    def elsewhere(self) -> tuple[float, float]:
        while abs((bearing_deg := self.rng.uniform(-90, 90)) - self.bearing_deg) < 15 and self.chance(0.9):
            pass
        return bearing_deg, self.rng.uniform(0.7, 3)

    def other_voice(self) -> Float64:
        dry, _ = voice(self.voices, self.floor(OTHERS_MANNERS), self.rng)
        places = [self.elsewhere() for _ in range(1 + self.chance(0.22))]
        return self.placed(dry, *places) * 10 ** (self.rng.normal(-1, 4) / 20)

    def noise(self) -> Float64:
        kind = self.rng.random()
        dry: Float64
        if kind < 0.15:  # babble
            dry = sum(at_level(excerpt(self.voices, N_SAMPLES, self.rng), 0) for _ in range(6)) + 0 * TIMES_S
        elif kind < 0.27:  # a fan, a tap
            dry = coloured(coloured(self.rng.standard_normal(N_SAMPLES), self.rng), self.rng)
        elif kind < 0.37:  # typing, cutlery
            knocks = self.rng.exponential(1, N_SAMPLES) * (self.rng.random(N_SAMPLES) < self.rng.uniform(2, 9) / RATE)
            ring = np.exp(-np.arange(1600) / self.rng.uniform(30, 300))[:, None]
            dry = coloured(heard(knocks, ring)[:, 0] * self.rng.standard_normal(N_SAMPLES), self.rng)
        else:  # long recordings are drawn more often than short ones
            longer = max(self.rng.choice(np.array(self.noises), 2), key=lambda path: path.stat().st_size)
            dry = excerpt([longer], N_SAMPLES, self.rng)
        if self.chance(0.2):
            return self.room.diffuse(np.stack([dry, np.roll(dry, 3 * RATE + 77)], 1))
        return self.placed(dry, self.elsewhere())

    def echo(self, far_end: Float64) -> Float64:
        """From a loudspeaker that is late and overdriven, and may have its own clock or be moved."""
        drive = 10 ** self.rng.uniform(-0.5, 0.5) / (np.abs(far_end).max() + 1e-9)
        played = coloured(np.tanh(drive * far_end + self.rng.uniform(0, 0.15) * (drive * far_end) ** 2), self.rng)
        if self.chance(0.25):
            played = np.resize(soxr.resample(played, RATE, RATE * (1 + self.rng.normal(0, 8e-5))), N_SAMPLES)
        if self.chance(0.15):
            played *= 10 ** (np.interp(TIMES_S, np.arange(48) / 2, self.rng.normal(0, 3, 48)) / 20)
        delay = round(RATE * (self.rng.uniform(0, 0.1) if self.chance(0.8) else self.rng.uniform(0.1, 0.48)))
        places = [(self.rng.uniform(-90, 90), self.rng.uniform(0.15, 0.8)) for _ in range(1 + self.chance(0.25))]
        return self.placed(np.pad(played, (delay, 0))[:N_SAMPLES], *places)

    def in_view(self) -> Bool:
        start_s = self.rng.uniform(3, 18)
        return ~((start_s < TIMES_S) & (start_s + self.rng.uniform(1, 12) > TIMES_S) & self.chance(0.22))

    def scene(self, faceless: bool) -> Scene:
        """A faceless one never shows the talker, and always has echo."""
        rng = self.rng
        nothing: Float64 = np.zeros((N_SAMPLES, 2))
        dry, speaking = voice(self.voices, self.floor(MANNERS), rng)
        distance_m = rng.uniform(0.45, 2.3)
        shifts = [(0, 0), (rng.normal(0, 5), rng.normal(0, 0.08))][: 1 + self.chance(0.1)]
        talker = self.placed(dry, *[(self.bearing_deg + turn, distance_m + step) for turn, step in shifts])

        has_echo = faceless or self.chance(0.18)
        n_voices, has_noise = [(0, 0), (1, 0), (0, 1), (1, 1), (2, 0)][
            rng.choice(5, p=[0.6, 0.15, 0.2, 0.05, 0] if has_echo else [0.2, 0.48, 0.22, 0.05, 0.05])
        ]
        others = sum((self.other_voice() for _ in range(n_voices)), nothing)
        noise = at_level(self.noise(), rng.normal(-10 if n_voices or has_echo else -3, 5)) if has_noise else nothing
        hiss = rng.standard_normal((N_SAMPLES, 2))
        if self.chance(0.4):
            hiss = self.room.diffuse(np.stack([coloured(channel, rng) for channel in hiss.T], 1)) + 0.2 * hiss
        far_end, echo = 0 * dry, nothing
        if has_echo:
            far_end = voice(self.voices, self.floor(OTHERS_MANNERS), rng)[0]
            far_end += at_level(coloured(rng.standard_normal(N_SAMPLES), rng), rng.uniform(-60, -20))
            echo = at_level(self.echo(far_end), rng.uniform(-8, 16))
        microphones = talker + others + noise + echo + at_level(hiss, rng.uniform(-48, -15 if faceless else -24))

        geometry = Geometry(self.room.mic_spacing_m, 75) if self.chance(0.65) and not faceless else None
        aim_deg = self.bearing_deg + rng.normal(0, 7) if self.chance(0.97) else rng.uniform(-60, 60)
        cues = [] if faceless else stand_in_cues(dry, speaking, self.in_view(), aim_deg if geometry else None, rng)
        gain = 10 ** (rng.uniform(-60, -10) / 20)
        microphones[:, 1] = mismatched(microphones[:, 1], rng)
        return Scene(
            gain * microphones,
            at_level(far_end, rng.uniform(-40, -15)),
            gain * talker[:, 0],
            gain * others[:, 0],
            cues,
            geometry,
        )
