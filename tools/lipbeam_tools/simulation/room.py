"""A shoebox room with two microphones: exact early reflections, then a diffuse tail."""

import math
from dataclasses import dataclass

import numpy as np
import pyroomacoustics
from scipy import signal

from lipbeam.audio.stft import RATE
from lipbeam.geometry import SPEED_OF_SOUND
from lipbeam.kernel import Float64

REFLECTION_ORDER = 3
TAIL_RISE_S = (0.008, 0.035)  # after the direct sound, the tail takes over from the early reflections
TREBLE_HZ, TREBLE_DECAY = 3000, 0.7  # air and walls take the highs sooner
WALL_CLEARANCE_M = 0.25
SHORTEST_RING_S = 0.03  # of noise from all sides: many recordings of it hold a room already
FILTER_DELAY = pyroomacoustics.constants.get("frac_delay_length") // 2


@dataclass(frozen=True)
class Room:
    rt60_s: float = 0.3
    mic_spacing_m: float = 0.058
    size_m: tuple[float, float, float] = (5.5, 4.5, 2.7)
    device_m: tuple[float, float, float] = (
        2.6,
        1.1,
        1.0,
    )  # it looks along y, and the microphones lie along x
    splay: float = 0.0  # 0 for microphones that hear all round, to 1 for a stereo pair that face left and right

    def response(
        self, bearing_deg: float, distance_m: float, rng: np.random.Generator, directivity: float = 2
    ) -> Float64:
        """(n_taps, 2), from a source at that place, or as near to it as the walls allow.

        `directivity` is how much more power it sends the microphones than the walls: 2 for a mouth that faces them.
        """
        angle, device = math.radians(bearing_deg), np.array(self.device_m)
        way = distance_m * np.array([math.sin(angle), math.cos(angle), 0.15])
        room_left = np.where(way > 0, self.size_m - device, device) - WALL_CLEARANCE_M
        way *= min(1, (room_left / (np.abs(way) + 1e-9)).min())

        width, depth, height = self.size_m
        surface = 2 * (width * depth + width * height + depth * height)
        absorption = 1 - math.exp(-0.161 * width * depth * height / (surface * self.rt60_s))  # Eyring
        box = pyroomacoustics.ShoeBox(
            self.size_m, RATE, materials=pyroomacoustics.Material(absorption), max_order=REFLECTION_ORDER
        )
        box.add_source(device + way)
        box.add_microphone_array(device[:, None] + np.outer([1, 0, 0], [-0.5, 0.5]) * self.mic_spacing_m)
        box.compute_rir()

        arrival = FILTER_DELAY + round(np.linalg.norm(way) / SPEED_OF_SOUND * RATE)
        n_taps = arrival + round((self.rt60_s + TAIL_RISE_S[1]) * RATE)
        early = np.array([np.pad(taps[0], (0, n_taps))[:n_taps] for taps in box.rir]).T
        direct = (early[: arrival + 16, 0] ** 2).sum()
        early[arrival + 16 :] /= math.sqrt(directivity)
        if self.splay:
            sides = rng.uniform(-1, 1, n_taps // 32 + 1).repeat(32)[:n_taps]
            sides[: arrival + 16] = math.sin(angle)
            early *= 1 + np.outer(sides, [-0.6, 0.6]) * self.splay
        reverberant = 16 * math.pi * (way @ way) * (1 - absorption) / (surface * absorption * directivity)
        tail = self._tail((np.arange(n_taps) - arrival) / RATE, rng)
        return early + tail * math.sqrt(direct * reverberant)

    def _tail(self, times_s: Float64, rng: np.random.Generator) -> Float64:
        """With about unit energy, less its first part."""
        noise = self.diffuse(rng.standard_normal((len(times_s), 2)))
        bass = signal.sosfilt(signal.butter(1, TREBLE_HZ, fs=RATE, output="sos"), noise, axis=0)
        decay = 10 ** (-3 * np.maximum(times_s, 0) / self.rt60_s)[:, None]
        rise = np.interp(times_s, TAIL_RISE_S, (0, 1))[:, None]
        return rise * (bass * decay + (noise - bass) * decay ** (1 / TREBLE_DECAY)) / np.linalg.norm(decay[times_s > 0])

    def all_around(self, dry: Float64, rng: np.random.Generator) -> Float64:
        """(n_samples,) -> (n_samples, 2): a few stretches of one noise, each heard only by way of the walls."""
        ring_s = math.exp(rng.uniform(math.log(SHORTEST_RING_S), math.log(self.rt60_s)))
        decay = np.logspace(0, -3, round(ring_s * RATE))[:, None]
        wet = np.zeros((len(dry), 2))
        for _ in range(rng.integers(2, 6)):
            response = decay * self.diffuse(rng.standard_normal((len(decay), 2)))
            wet += heard(np.roll(dry, rng.integers(len(dry))), response)
        return wet

    def diffuse(self, independent: Float64) -> Float64:
        """(n_samples, 2) independent sounds, made to agree as sound from all sides does at this spacing."""
        spectra = np.fft.rfft(independent, axis=0)
        coherence = np.sinc(2 * np.fft.rfftfreq(len(independent), 1 / RATE) * self.mic_spacing_m / SPEED_OF_SOUND)
        coherence *= 1 - 0.6 * self.splay
        spectra[:, 1] = coherence * spectra[:, 0] + np.sqrt(1 - coherence**2) * spectra[:, 1]
        return np.fft.irfft(spectra, len(independent), axis=0)


def at_level(sound: Float64, level_db: float) -> Float64:
    """Scaled so that its first channel has this RMS level. Silence stays silence."""
    return sound * 10 ** (level_db / 20) / max(float(np.atleast_2d(sound.T)[0].std()), 1e-9)


def heard(dry: np.ndarray, response: Float64) -> Float64:
    """(n_samples,) -> (n_samples, 2) at the microphones"""
    return signal.oaconvolve(dry[:, None], response, axes=0)[: len(dry)]
