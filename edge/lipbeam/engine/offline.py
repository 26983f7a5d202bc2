"""Our own whole-recording method: the live engine's stages, free to look ahead."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy import fft

from lipbeam.audio.finisher import Finisher
from lipbeam.audio.stft import BLOCK, RATE, hann
from lipbeam.engine.audio_path import AudioPath, Heard
from lipbeam.engine.loop import CUE_DELAY_S
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32
from lipbeam.messages import Beam, Cues
from lipbeam.separation.history import FRAME, HOP, History
from lipbeam.speaking.filter import load_speaking
from lipbeam.speaking.seat import Seat

SPAN_BLOCKS = 3200  # 32 s of sound behind each filter: longer is more exact, shorter follows a room that changes
STRIDE_BLOCKS = SPAN_BLOCKS // 2
N_ITERATIONS = 15
LOOK_AHEAD = FRAME // 2
N_TAPS = FRAME // BLOCK * BLOCK
TAPER = hann(FRAME)[:N_TAPS] ** np.float32(0.25)


def span_beams(sound: Float32, cues: list[Cues], geometry: Geometry | None) -> list[tuple[float, Beam]]:
    """For one stretch of echo-free sound: each seat's best filter, with each decision and the time that it is for.

    All times count from the stretch's start.
    """
    padded = np.pad(sound, ((0, 0), (0, -sound.shape[1] % HOP + 2 * HOP)))
    history = History(padded.shape[1] // HOP, fade_s=np.inf)
    for hop in np.split(padded, history.n_rows, axis=1):
        history.add(hop)
    numbers = {face.seat for frame in cues for face in frame.faces} or {0}
    seats = {number: Seat(history, geometry, load_speaking()) for number in sorted(numbers)}
    for frame in cues:
        for face in frame.faces:
            seats[face.seat].lips.add(frame.time_s, face)
    for seat in seats.values():
        seat.note_new_frames()
    for _ in range(N_ITERATIONS):
        for seat in seats.values():
            others = [other for other in seats.values() if other is not seat]
            seat.separate(others)
            seat.judge(others, whole=True)
    timed = []
    for number, seat in seats.items():
        taps = np.roll(fft.irfft(seat.separator.talker, FRAME), LOOK_AHEAD, axis=1)[:, :N_TAPS] * TAPER
        # Whether both outputs are one voice is told from the whole stretch, and only the last span is given that.
        in_both = seat.decision().in_both
        for span in range(-len(seat.belief.states), 0):
            time_s, decision = (history.n_added + 2 * span - 1) * HOP / RATE, seat.decision(span)
            decision = decision._replace(in_both=max(decision.in_both, in_both))
            timed.append((time_s, Beam(taps, number, decision, history.worth_s, history.worth_s)))
    return sorted(timed, key=lambda entry: entry[0])


class LookingAhead:
    """A loop that holds the sound back for a span, and fits each stride's beams to the span around it."""

    def __init__(self, geometry: Geometry | None, finisher: Finisher) -> None:
        self.path = AudioPath(geometry, finisher, look_ahead=LOOK_AHEAD, n_taps=N_TAPS)
        self.delay = self.path.delay + SPAN_BLOCKS * BLOCK
        self._geometry, self._n_blocks = geometry, 0
        self._heard: deque[Heard] = deque(maxlen=SPAN_BLOCKS + STRIDE_BLOCKS)
        self._cues: list[Cues] = []
        self._due_cues: deque[Cues] = deque()
        self._due_beams: deque[tuple[float, Beam]] = deque()

    def see(self, cues: Cues) -> None:
        self._cues.append(cues.sound_only())
        self._due_cues.append(cues)

    def step(self, microphones: Float32, far_end: Float32, time_s: float) -> Float32:
        self._heard.append(self.path.take_in(microphones, far_end).copy())
        self._n_blocks += 1
        position = self._n_blocks - 1 - SPAN_BLOCKS
        if position < 0:
            return np.zeros(BLOCK, np.float32)
        if position % STRIDE_BLOCKS == 0:
            self._plan(position)
        now_s = position * BLOCK / RATE
        # The post-filter learnt to read lips that come a little late, so here too they trail the sound.
        while self._due_cues and self._due_cues[0].time_s <= now_s - CUE_DELAY_S - LOOK_AHEAD / RATE:
            self.path.see(self._due_cues.popleft())
        while self._due_beams and self._due_beams[0][0] <= max(now_s - LOOK_AHEAD / RATE, 0):
            self.path.steer(self._due_beams.popleft()[1])
        return self.path.give_out(self._heard[-1 - SPAN_BLOCKS])

    def _plan(self, position: int) -> None:
        """Near either end of the recording the span is moved inward."""
        sound = np.hstack([heard.for_estimator for heard in self._heard])
        first = self._n_blocks - len(self._heard)
        end = first + len(np.trim_zeros(np.array([heard.raw.any() for heard in self._heard]), "b"))
        start = max(min(position - (SPAN_BLOCKS - STRIDE_BLOCKS) // 2, end - SPAN_BLOCKS), first)
        sound, start_s = (
            sound[:, (start - first) * BLOCK : (min(start + SPAN_BLOCKS, end) - first) * BLOCK],
            start / 100,
        )
        self._cues = [cues for cues in self._cues if cues.time_s >= start_s]
        if end > position and sound.any():
            end_s = start_s + sound.shape[1] / RATE
            own = [replace(cues, time_s=cues.time_s - start_s) for cues in self._cues if cues.time_s < end_s]
            timed = span_beams(sound, own, self._geometry)
            self._due_beams = deque((start_s + time_s, beam) for time_s, beam in timed)
