"""Make a scene's beam, lips and decisions as unsure as real ones are. Or the network would trust them, and cut words.

Each function works in place, on an example's (n_frames, N_CONTEXT) contexts or its (N_SIGNALS + 1, n_samples) sound.
"""

import numpy as np
from scipy import signal

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER
from lipbeam.audio.postfilter_inputs import CONTEXT_INPUTS
from lipbeam.audio.stft import RATE
from lipbeam.kernel import Float32

NO_LIPS = {"lips_shown": 0, "speech": 0.5, "opening": 0, "opening_change": 0}
HIDDEN_SHARE, LATE_SHARE = 0.2, 0.2  # of scenes
MAX_LATE_FRAMES = 30
SPLIT_SHARE = 0.4  # of lone talkers
SLOW_SHARE = 0.4  # of scenes that are hidden, and of those that are split
LEAD_ERROR_S = 1e-5  # about three degrees
SHORT = 64  # taps on each side of the part of a split that has no echoes
LONE_SCALES = (0.5, 1.1)  # a real voice seems less surely alone than a simulated one


def columns(*names: str) -> list[int]:
    return [list(CONTEXT_INPUTS).index(name) for name in names]


def hide_lips(contexts: Float32, rng: np.random.Generator) -> None:
    """For the whole scene or in spells, and perhaps the place that they would have taught too."""
    is_hidden = np.repeat(rng.random(len(contexts)) < rng.uniform(0.3, 1.7), rng.integers(50, 400))[: len(contexts)]
    for name, value in (NO_LIPS | ({"has_place": 0} if rng.random() < 0.5 else {})).items():
        contexts[is_hidden, columns(name)] = value


def delay_lips(contexts: Float32, rng: np.random.Generator) -> None:
    """Real lips are often read only after the voice has begun."""
    n_late, lips = rng.integers(1, MAX_LATE_FRAMES), columns(*NO_LIPS)
    contexts[n_late:, lips] = contexts[:-n_late, lips]


def slow_decision(contexts: Float32, rng: np.random.Generator) -> None:
    """The speaking filter can take seconds to be sure of a real voice, above all behind a mask."""
    rise = np.interp(np.arange(len(contexts)), (0, rng.uniform(200, 1200)), (rng.uniform(0.1, 0.7), 1))
    contexts[:, columns("keep_voice", "keep_now")] *= rise[:, None]


def split_voice(sound: np.ndarray, rng: np.random.Generator) -> None:
    """In a measured room the separator often takes a lone voice for two, and the beam then holds only part of it."""
    knots = np.clip(rng.uniform(0.2, 0.55) + rng.normal(0, 0.15, rng.integers(4, 30)), 0, 0.9)
    shares = np.interp(np.linspace(0, 1, SHORT + 1) ** 0.5, np.linspace(0, 1, len(knots)), knots)
    taps = rng.standard_normal(RATE // 4) * np.logspace(0, -rng.uniform(1, 4), RATE // 4)
    taps *= rng.uniform(0.05, 0.4) / np.linalg.norm(taps)
    taps = np.pad(taps, (SHORT, 0))
    taps[: 2 * SHORT] += np.roll(np.fft.irfft(shares), SHORT)
    moved = signal.oaconvolve(sound[TALKER].astype(float), taps)[SHORT:][: sound.shape[1]]
    moved *= np.interp(np.arange(len(moved)) / RATE, np.cumsum([0.3, 0.5, rng.uniform(2, 30), 4]), (0, 1, 1, 0))
    sound[TALKER] -= moved
    sound[REMAINDER] += moved


def has_pair(contexts: Float32) -> bool:
    return not contexts[-1, columns("one_microphone")].any()


def is_alone(sound: np.ndarray, contexts: Float32) -> bool:
    """There are two microphones, and nearly all that they hear is wanted."""
    talker, remainder, wanted = sound[[TALKER, REMAINDER, N_SIGNALS], ::16].astype(float)
    return has_pair(contexts) and bool((talker + remainder - wanted).var() < 0.05 * (talker + remainder).var())


def add_doubts(sound: np.ndarray, contexts: Float32, alone: bool, rng: np.random.Generator) -> None:
    is_split = alone and rng.random() < SPLIT_SHARE
    is_hidden = rng.random() < HIDDEN_SHARE * (1 + is_split)
    if is_split:
        split_voice(sound, rng)
        contexts[: rng.integers(2 * len(contexts)), columns("has_place")] = 0
        contexts[:, columns("lone")] *= rng.uniform(0.4, 1)
    if is_hidden:
        hide_lips(contexts, rng)
    if rng.random() < LATE_SHARE and has_pair(contexts):  # with one microphone, the lips are all that there is
        delay_lips(contexts, rng)
    if rng.random() < SLOW_SHARE * (is_hidden + is_split):
        slow_decision(contexts, rng)
    contexts[:, columns("lone")] *= rng.uniform(*LONE_SCALES)
    # These two would otherwise tell which scene this is, and how far into it.
    contexts[:, columns("worth_s")] *= rng.uniform(0.8, 1.25)
    contexts[:, columns("lead_s")] += contexts[:, columns("bearing_known")] * rng.normal(0, LEAD_ERROR_S)
