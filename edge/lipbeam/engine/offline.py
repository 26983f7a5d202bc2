"""Our own whole-recording method: the live engine's stages, free to look ahead."""

import numpy as np
from scipy import fft

from lipbeam.audio.finisher import Finisher
from lipbeam.audio.stft import BLOCK, RATE, hann
from lipbeam.engine.audio_path import AudioPath
from lipbeam.engine.engine import CUE_DELAY_S
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32
from lipbeam.messages import MAX_FACES, Beam, Cues
from lipbeam.separation.history import FRAME, HOP, History
from lipbeam.separation.iva import Separator
from lipbeam.speaking.choice import TalkerChoice
from lipbeam.speaking.lips import Lips

SPAN = 32 * RATE  # of sound behind each filter: longer is more exact, shorter follows a room that changes
STRIDE = 16 * RATE
N_ITERATIONS = 15
LOOK_AHEAD = FRAME // 2
N_TAPS = FRAME // BLOCK * BLOCK
TAPER = hann(FRAME)[:N_TAPS] ** np.float32(0.25)


def whole_span_beam(microphones: Float32, cues: list[Cues], geometry: Geometry | None) -> Beam:
    """The best filter for one stretch of echo-free sound. The cues' times count from its start."""
    padded = np.pad(microphones, ((0, 0), (0, FRAME - microphones.shape[1] % HOP)))
    n_hops = padded.shape[1] // HOP
    history, lips, separator = History(n_hops, fade_s=np.inf), Lips(MAX_FACES, n_hops), Separator()
    for hop in np.split(padded, n_hops, axis=1):
        history.add(hop)
    for frame in cues:
        lips.add(frame)
    choice = TalkerChoice(lips, geometry, fade_s=np.inf)
    for _ in range(N_ITERATIONS):
        separator.update(history, lips.tracks[choice.seat].speech_in_frames(history.numbers), choice.expectation())
        verdict, _ = choice.judge(history, separator)
    taps = np.roll(fft.irfft(separator.talker, FRAME), LOOK_AHEAD, axis=1)[:, :N_TAPS] * TAPER
    return Beam(taps, choice.seat, tuple(verdict.by_lips), tuple(verdict.by_place), verdict.lone, history.worth_s)


def beams(microphones: Float32, cues: list[Cues], geometry: Geometry | None) -> dict[int, Beam]:
    """By the block at which each takes over. Each is fitted to the span around its own stride."""
    n_samples, found = microphones.shape[1], {}
    for position in range(0, n_samples if n_samples > SPAN else 1, STRIDE):
        start = max(min(position - (SPAN - STRIDE) // 2, n_samples - SPAN), 0)
        span, start_s = microphones[:, start : start + SPAN], start / RATE
        own = [Cues(c.time_s - start_s, c.faces) for c in cues if 0 <= c.time_s - start_s < SPAN / RATE]
        if span.any():
            found[position // BLOCK] = whole_span_beam(span, own, geometry)
    return found


def separate(
    microphones: Float32,
    echo_free: Float32,
    far_end: Float32,
    cues: list[Cues],
    geometry: Geometry | None,
    finisher: Finisher,
) -> Float32:
    """(2, n_samples) twice and (n_samples,) -> the talker"""
    steering = beams(echo_free, cues, geometry)
    path = AudioPath(geometry, finisher, LOOK_AHEAD, N_TAPS)
    n_samples = microphones.shape[1]
    n_blocks = (n_samples + path.delay) // BLOCK + 1
    inputs = np.pad(np.vstack([microphones, far_end]), ((0, 0), (0, n_blocks * BLOCK - n_samples)))
    waiting, out = cues[::-1], []
    for n, block in enumerate(np.split(inputs, n_blocks, axis=1)):
        # The post-filter learnt to read lips that come a little late, so here too they trail the sound.
        while waiting and waiting[-1].time_s + CUE_DELAY_S <= ((n + 1) * BLOCK - LOOK_AHEAD) / RATE:
            path.see(waiting.pop())
        if n in steering:
            path.steer(steering[n])
        out.append(path(block[:2], block[2])[0])
    return np.concatenate(out)[path.delay :][:n_samples]
