"""The recordings that random scenes are drawn from."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

from lipbeam_tools.simulation.sounds import sound_files
from lipbeam_tools.training.clips import Entry, read_corpus

Result = TypeVar("Result")
SIMULATOR = list(Path(__file__).parent.glob("*.py"))


@dataclass(frozen=True)
class Sources:
    voices: list[Path]
    noises: list[Path]
    vocals: list[Path] = field(default_factory=list)  # laughing and singing
    faces: list[list[Entry]] = field(default_factory=list)  # each speaker's clips, whose lips are real

    def key(self, *settings: object, code: list[Path]) -> str:
        """A name for what is made of these recordings. It changes with them, the simulator, `settings` or `code`."""
        paths = [*self.voices, *self.noises, *self.vocals, *(entry.video for own in self.faces for entry in own)]
        files = [(path.resolve(), path.stat().st_size) for path in paths]
        texts = [path.read_bytes() for path in sorted(SIMULATOR + code)]
        return hashlib.sha256(ascii([files, settings, texts]).encode()).hexdigest()[:16]


def find_sources(voices: Path, noises: Path, vocals: Path | None, faces: Path | None, cache: Path) -> Sources:
    """Each argument is a folder."""
    sounds = [sound_files(folder) if folder else [] for folder in (voices, noises, vocals)]
    by_speaker: dict[str, list[Entry]] = {}
    for entry in read_corpus(faces, cache).entries if faces else ():
        by_speaker.setdefault(entry.speaker, []).append(entry)
    return Sources(sounds[0], sounds[1], sounds[2], list(by_speaker.values()))


def simulate_all(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """On every core."""
    results = Parallel(n_jobs=-1, return_as="generator")(delayed(job)() for job in jobs)
    return list(tqdm(results, "simulating", len(jobs), disable=None, leave=False))
