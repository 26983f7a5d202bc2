"""Which parts of a clip are speech: from a label file if there is one, else from the soundtrack."""

import math
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Bool, Float32, Float64

Intervals = list[tuple[float, float]]

ALIGN_UNITS_PER_S = 25_000
SILENCE_WORDS = {"sil", "sp", "silence", "silent", "pause", "smile", "nonspeech", "non-speech", "noise"}
MIN_PAUSE_S = 0.4  # the lips do not come to rest in a shorter one
STEP_S = 0.01
MIN_CONTRAST_DB = 15  # between loud and quiet; with less, level says nothing about speech


def label_file(video: Path) -> Path | None:
    """NAME.align or NAME.txt beside the video, or GRID's own align/NAME.align."""
    folders = [video.parent, video.parent / "align"]
    candidates = (folder / (video.stem + suffix) for folder in folders for suffix in (".align", ".txt"))
    return next((path for path in candidates if path.is_file()), None)


def read_labels(path: Path, duration_s: float = math.inf) -> Intervals:
    """Rows of start, end and a word: Audacity's labels in seconds, or GRID's in 1/25000 s."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise LipbeamError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    unit_s = 1 / ALIGN_UNITS_PER_S if path.suffix == ".align" else 1
    intervals = []
    for number, line in enumerate(lines, 1):
        fields = line.replace('"', "").split()  # a spreadsheet may quote every field
        if not fields or fields[0] == "\\":  # Audacity puts a label's frequency range after a backslash
            continue
        try:
            start_s, end_s = (float(field.replace(",", ".")) * unit_s for field in fields[:2])
        except ValueError:
            raise LipbeamError(f"{path}, line {number}: {line[:40]!r} is not 'start end label'.") from None
        if not (0 <= start_s <= end_s < math.inf and start_s <= duration_s + 1):
            raise LipbeamError(f"{path}, line {number}: {start_s:g} to {end_s:g} s is not a span of the clip.")
        if " ".join(fields[2:]).lower() not in SILENCE_WORDS:
            intervals.append((start_s, end_s))
    return bridged(intervals)


def write_labels(path: Path, intervals: Intervals) -> None:
    path.write_text("".join(f"{start:.3f}\t{end:.3f}\tspeech\n" for start, end in intervals), encoding="utf-8")


def bridged(intervals: Intervals) -> Intervals:
    merged: Intervals = []
    for start, end in sorted(span for span in intervals if span[1] > span[0]):
        if merged and start - merged[-1][1] < MIN_PAUSE_S:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def runs(flags: Bool) -> np.ndarray:
    """(n_runs, 2): where each stretch of True starts and ends."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def speech_by_level(sound: Float32) -> Intervals | None:
    """Speech in a clean, mono soundtrack at RATE; None if the level hardly varies."""
    step = round(STEP_S * RATE)
    if len(sound) < 10 * step:
        return None
    band = signal.sosfilt(signal.butter(2, (150, 4000), "bandpass", fs=RATE, output="sos"), sound)
    power = (band[: len(band) // step * step].reshape(-1, step) ** 2).mean(1)
    level_db = 10 * np.log10(np.convolve(power, np.ones(3) / 3, "same") + 1e-12)
    quiet_db, loud_db = np.percentile(level_db, (5, 97))
    if loud_db - quiet_db < MIN_CONTRAST_DB:
        return None
    # A stretch counts if it rises well above the floor somewhere: breaths and clicks do not.
    range_db = min(loud_db - quiet_db, 45)
    strong = ndimage.binary_opening(level_db > loud_db - 0.35 * range_db, np.ones(5, bool))
    speech = ndimage.binary_propagation(strong, mask=level_db > loud_db - 0.6 * range_db)
    return bridged([(start * STEP_S, end * STEP_S) for start, end in runs(speech)])


def inside(intervals: Intervals, times_s: Float64) -> Bool:
    flags = np.zeros(len(times_s), bool)
    for start, end in intervals:
        flags |= (start <= times_s) & (times_s < end)
    return flags
