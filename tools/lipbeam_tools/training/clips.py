"""A folder of videos as labelled runs of mouths. Each video is read once, into a cache on disk."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Bool, Float32, Float64
from lipbeam.media.container import open_media
from lipbeam.media.output import whole_or_nothing
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import VideoFile
from lipbeam.vision.mouth import Mouth
from lipbeam.vision.mouths import MouthReader, Sighting
from lipbeam_tools.training.labels import Intervals, inside, label_file, read_labels, speech_by_level

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".flv", ".wmv"}
CACHE_VERSION = 3  # raise it when a change to the mouth's view makes cached clips stale
MIN_FRAMES = 15
MAX_FRAMES = 500  # a longer run is split, so that memory is flat and one recording still has parts to hold out
EDGE_S = 0.12  # labels are not to be trusted this near to their ends


@dataclass(frozen=True)
class Clip:
    """An unbroken run of frames of one face."""

    times_s: Float64
    periods_s: Float32
    patches: np.ndarray  # (n_frames, height, width), uint8
    outer_lips: Float32
    inner_lips: Float32
    speech: Bool
    sound: Float32  # mono at RATE, from the first frame's time; zeros if the video has none

    def __len__(self) -> int:
        return len(self.times_s)

    def mouth(self, frame: int) -> Mouth:
        return Mouth(self.patches[frame] / np.float32(255), self.outer_lips[frame], self.inner_lips[frame])

    def mouths(self) -> Iterator[tuple[Mouth, float]]:
        """Each frame's mouth and period, as the detectors take them."""
        return zip(map(self.mouth, range(len(self))), self.periods_s.tolist(), strict=True)

    @property
    def clear(self) -> Bool:
        """The frames that are not near a change of label."""
        middles_s = (self.times_s[1:] + self.times_s[:-1]) / 2
        edges_s = middles_s[self.speech[1:] != self.speech[:-1]]
        return ~inside([(edge - EDGE_S, edge + EDGE_S) for edge in edges_s], self.times_s)


@dataclass(frozen=True)
class Entry:
    """A cached clip: all that is kept in memory for it."""

    speaker: str
    video: Path
    file: Path
    n_frames: int

    def load(self) -> Clip:
        with np.load(self.file) as arrays:
            return Clip(**arrays)


@dataclass(frozen=True)
class Corpus:
    entries: list[Entry]
    skipped: list[str]  # why each unusable video was left out


def face_runs(video: VideoFile, origin_s: float) -> Iterator[list[tuple[float, Sighting]]]:
    """The largest face's sightings, broken wherever it is lost."""
    reader = MouthReader()
    run: list[tuple[float, Sighting]] = []
    for time_s, picture in video.planes(origin_s):
        sightings = reader(picture, time_s)
        if sightings is None:
            continue
        if run and (len(run) == MAX_FRAMES or not sightings or sightings[0].face.identity != run[0][1].face.identity):
            yield run
            run = []
        if sightings and time_s >= 0:
            run.append((time_s, sightings[0]))
    yield run


def soundtrack(video: VideoFile) -> tuple[Float32, float]:
    """The first channel at RATE, empty if there is none, and the time at which it starts."""
    with open_media(video.path) as container:
        if not container.streams.audio:
            return np.zeros(0, np.float32), video.start_s
    sound = SoundFile(video.path)
    return sound.read(RATE).mean(1), sound.start_s


def speech_in(video: VideoFile, sound: Float32) -> Intervals:
    if labels := label_file(video.path):
        return read_labels(labels, video.duration_s or np.inf)
    if (speech := speech_by_level(sound)) is None:
        raise LipbeamError(
            f"{video.path} has no clear speech and pauses in its sound; "
            f"label it in {video.path.stem}.txt (an empty file means no speech)."
        )
    return speech


def read_clips(path: Path) -> Iterator[Clip]:
    video = VideoFile(path)
    sound, origin_s = soundtrack(video)
    speech = speech_in(video, sound)
    for run in face_runs(video, origin_s):
        if len(run) < MIN_FRAMES:
            continue
        times_s = np.array([time_s for time_s, _ in run])
        periods_s = np.array([sighting.period_s for _, sighting in run], np.float32)
        mouths = [sighting.mouth for _, sighting in run]
        first, last = round(times_s[0] * RATE), round((times_s[-1] + periods_s[-1]) * RATE)
        heard = sound[first:last]
        yield Clip(
            times_s=times_s,
            periods_s=periods_s,
            patches=np.array([np.rint(255 * mouth.patch) for mouth in mouths], np.uint8),
            outer_lips=np.array([mouth.outer_lip for mouth in mouths]),
            inner_lips=np.array([mouth.inner_lip for mouth in mouths]),
            speech=inside(speech, times_s + periods_s / 2),
            sound=np.pad(heard, (0, last - first - len(heard))),
        )


def cache_video(video: Path, speaker: str, cache: Path) -> list[Entry] | str:
    """The video's entries, or why it cannot be used."""
    try:
        sources = [path for path in (video, label_file(video)) if path]
        identity = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
        key = hashlib.sha256(ascii([CACHE_VERSION, identity]).encode()).hexdigest()[:24]
        index = cache / f"{key}.txt"  # written last: the video is done once this exists
        if not index.exists():
            lengths = []
            for number, clip in enumerate(read_clips(video)):
                np.savez(cache / f"{key}-{number}.npz", **{f.name: getattr(clip, f.name) for f in fields(clip)})
                lengths.append(len(clip))
            with whole_or_nothing(index) as partial:
                partial.write_text(" ".join(map(str, lengths)))
    except LipbeamError as error:
        return str(error)
    entries = [
        Entry(speaker, video, cache / f"{key}-{number}.npz", int(length))
        for number, length in enumerate(index.read_text().split())
    ]
    return entries or f"{video} shows no face for {MIN_FRAMES} frames on end."


def find_videos(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise LipbeamError(f"{folder} is not a folder; give one that holds videos.")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file() and not path.name.startswith(".")
    )


def read_corpus(folder: Path, cache: Path) -> Corpus:
    """Every video under `folder`. Each of its subfolders is one speaker, as is the folder itself."""
    videos = find_videos(folder)
    cache.mkdir(parents=True, exist_ok=True)
    speakers = (next(iter(video.parent.relative_to(folder).parts), ".") for video in videos)
    jobs = (delayed(cache_video)(video, speaker, cache) for video, speaker in zip(videos, speakers, strict=True))
    results = Parallel(n_jobs=-1, return_as="generator")(jobs)
    corpus = Corpus([], [])
    for result in tqdm(results, "reading videos", len(videos), disable=None, leave=False):
        if isinstance(result, str):
            corpus.skipped.append(result)
        else:
            corpus.entries.extend(result)
    if not corpus.entries:
        cause = f"The first of {len(videos)}: {corpus.skipped[0]}" if videos else "It holds no videos."
        raise LipbeamError(f"{folder} has nothing to train on. {cause}")
    return corpus
