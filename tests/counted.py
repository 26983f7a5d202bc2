"""The blocks of a call, and what one of them asks of Python. A fresh process can import this, unlike a test."""

import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import soxr

from lipbeam.audio.level import LevelControl
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.audio_path import AudioPath
from lipbeam.engine.loop import Loop
from lipbeam.engine.wide import WideLoop, look_ahead_at
from lipbeam.messages import UNDECIDED, Beam, Cues, FaceCue
from lipbeam.separation.causal_fit import first_microphone

CALL_RATE, N_WARM, N_COUNTED = 48_000, 400, 200
BLOCK_BYTES = 4 * BLOCK


def steps(microphones):
    """A call for each of the blocks that are counted."""
    near = np.ascontiguousarray(soxr.resample(microphones, RATE, CALL_RATE).T, np.float32)
    far_end = near[0, ::-1].copy()
    near += np.roll(far_end, CALL_RATE // 20)
    path, level = AudioPath(None, PostFilter(), look_ahead=look_ahead_at(CALL_RATE)), LevelControl(True)
    beams = {n: Beam(first_microphone(look_ahead_at(CALL_RATE)), 0, UNDECIDED, 5, 5, 5) for n in range(0, 600, 50)}
    loop = WideLoop(Loop(path, lambda time_s, *_: beams.get(round(100 * time_s))), CALL_RATE)

    def step_of(n):
        span = slice(n * CALL_RATE // 100, (n + 1) * CALL_RATE // 100)
        if n % 4 == 0:
            loop.see(Cues(n / 100, (FaceCue(0, 0.9, 0.2, None),)))
        return lambda: level(loop.step(near[:, span], far_end[span], n / 100), 1e-3, 1e-3, 1.0)

    for n in range(N_WARM):
        step_of(n)()
    assert path._intake._canceller.has_found_echo
    return map(step_of, range(N_WARM, N_WARM + N_COUNTED))


def allocations(step):
    """The lines that take as much new memory as one block of samples, in Python, NumPy or a kernel."""
    seen = SimpleNamespace(lines=[], held=0)

    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if tracemalloc.get_traced_memory()[1] - seen.held >= BLOCK_BYTES and event != "call":
            seen.lines.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
        tracemalloc.reset_peak()
        seen.held = tracemalloc.get_traced_memory()[0]
        return trace

    tracemalloc.start()
    sys.settrace(trace)
    try:
        step()
    finally:
        sys.settrace(None)
        tracemalloc.stop()
    return seen.lines


def allocations_in_a_call(microphones):
    return [line for step in steps(microphones) for line in allocations(step)]


def n_calls(step):
    events = []
    sys.setprofile(lambda _, event, __: events.append(event))
    try:
        step()
    finally:
        sys.setprofile(None)
    return events.count("call") + events.count("c_call")
