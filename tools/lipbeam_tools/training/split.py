"""Choose the clips to fit on and the clips to hold out, within a fixed amount of memory."""

import itertools
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lipbeam_tools.training.clips import Clip, Entry

HELD_OUT_SHARE = 0.25
MIN_SPEAKERS = 4  # with fewer, clips are held out in place of speakers
MAX_FIT_FRAMES = 30_000  # 20 minutes: more than these small models can use
MAX_HELD_OUT_FRAMES = 10_000


@dataclass(frozen=True)
class Split:
    fit: list[Entry]
    held_out: list[Entry]
    by_speaker: bool


def n_frames(entries: Sequence[Entry]) -> int:
    return sum(entry.n_frames for entry in entries)


def load(entries: Sequence[Entry]) -> list[Clip]:
    return [entry.load() for entry in entries]


def by_speaker(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    speakers = defaultdict(list)
    for entry in entries:
        speakers[entry.speaker].append(entry)
    return speakers


def sample(entries: Sequence[Entry], max_frames: int) -> list[Entry]:
    """Clips drawn from each speaker in turn, until they reach `max_frames`."""
    shuffled = random.Random(0).sample(entries, len(entries))
    turns = itertools.zip_longest(*by_speaker(shuffled).values())
    ordered = [entry for turn in turns for entry in turn if entry]
    totals = itertools.accumulate(entry.n_frames for entry in ordered)
    return [entry for entry, total in zip(ordered, totals, strict=True) if total <= max_frames]


def split(entries: Sequence[Entry]) -> Split:
    speakers = by_speaker(entries)
    enough_speakers = len(speakers) >= MIN_SPEAKERS
    if enough_speakers:
        # Never the largest: in an uneven corpus they are most of the data.
        names = sorted(speakers, key=lambda name: (n_frames(speakers[name]), name))[:-1]
        held_out = [entry for name in names[1 :: round(1 / HELD_OUT_SHARE)] for entry in speakers[name]]
    else:
        held_out = list(entries[1 :: round(1 / HELD_OUT_SHARE)])
    withheld = set(held_out)
    fit = [entry for entry in entries if entry not in withheld]
    return Split(sample(fit, MAX_FIT_FRAMES), sample(held_out, MAX_HELD_OUT_FRAMES), enough_speakers)
