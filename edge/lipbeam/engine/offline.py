"""Our own whole-recording method: the live engine's stages, free to look ahead."""

import numpy as np
from scipy import fft

from lipbeam.audio.finisher import Finisher
from lipbeam.audio.intake import take_in
from lipbeam.audio.stft import BLOCK, RATE, hann
from lipbeam.engine.audio_path import AudioPath
from lipbeam.engine.loop import CUE_DELAY_S, Loop
from lipbeam.engine.stream import Stream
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
        verdict, must_swap = choice.judge(history, separator)
        if must_swap:
            separator.swap()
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


def planned(
    microphones: Float32, far_end: Float32, cues: list[Cues], geometry: Geometry | None, finisher: Finisher
) -> Stream:
    """A stream for just this recording, (2, n_samples) and (n_samples,), whose beams are all fitted beforehand."""
    echo_free, is_trusted = take_in(microphones, far_end, {})
    echo_free *= is_trusted
    steering = beams(echo_free, cues, geometry)
    path = AudioPath(geometry, finisher, look_ahead=LOOK_AHEAD, n_taps=N_TAPS)
    # The post-filter learnt to read lips that come a little late, so here too they trail the sound.
    cue_delay_s = CUE_DELAY_S + LOOK_AHEAD / RATE
    loop = Loop(path, lambda time_s, *_: steering.get(round(time_s * RATE / BLOCK)), cue_delay_s)
    for frame in cues:
        loop.see(frame)
    return Stream(loop)
