"""Where decoded sound belongs in time. Recorders drop packets, and editors leave gaps and overlaps."""

from collections import deque
from collections.abc import Iterable, Iterator

import av

TOLERANCE_S = 0.02  # more than containers round their timestamps by, and less than lips can show
MAX_TOLERANCE_S = 0.1  # long frames get half their length, up to this: WMA stamps its frames no more exactly
LOOK_AHEAD_S = 0.5  # a step must last so long. Stamps from a busy computer's clock come late, and then catch up
RESTART_S = 1.0  # a longer step back is no overlap: files were joined, and the clock starts again


def lags(frames: Iterable[av.AudioFrame]) -> Iterator[tuple[int, av.AudioFrame]]:
    """Each frame, and by how many samples its timestamp is later than the samples before it would put it."""
    lag, due = 0, None
    for frame in frames:
        if frame.time is not None:
            stamp = round(frame.time * frame.sample_rate)
            if due is None or stamp < due + lag - RESTART_S * frame.sample_rate:
                due = stamp - lag
            lag = stamp - due
        yield lag, frame
        due = None if due is None else due + frame.samples


def shifts(frames: Iterable[av.AudioFrame], rate: int) -> Iterator[tuple[int, av.AudioFrame]]:
    """Each frame, and by how many samples to delay it. The shift changes only at a gap or an overlap."""
    ahead: deque[tuple[int, av.AudioFrame]] = deque()
    coming, shift, n_ahead, tolerance = lags(frames), 0, 0, TOLERANCE_S * rate
    while True:
        while (n_ahead < LOOK_AHEAD_S * rate or len(ahead) < 3) and (entry := next(coming, None)):
            ahead.append(entry)
            n_ahead += entry[1].samples
            tolerance = min(max(tolerance, entry[1].samples / 2), MAX_TOLERANCE_S * rate)
        if not ahead:
            return
        if abs(ahead[0][0] - shift) > tolerance:
            nearest = min(max(shift, min(lag for lag, _ in ahead)), max(lag for lag, _ in ahead))
            shift = nearest if abs(nearest - shift) > tolerance else shift
        _, frame = ahead.popleft()
        n_ahead -= frame.samples
        yield shift, frame
