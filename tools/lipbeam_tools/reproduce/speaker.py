"""One speaker of the corpus, as the papers had: models trained on half their clips, and the rest to test on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipbeam.audio.stft import RATE
from lipbeam.kernel import Float32
from lipbeam.papers.face import FaceRecord, Track
from lipbeam.papers.features import FlowMagnitudes, lip_size
from lipbeam.papers.model import Model
from lipbeam_tools.training.clips import Clip, Entry
from lipbeam_tools.training.silence import PUBLISHED, train_retina, train_silence_detector
from lipbeam_tools.training.split import MAX_HELD_OUT_FRAMES, load, sample, split
from lipbeam_tools.training.train import fit_model

PUBLISHED_LEAK = 0.97


@dataclass(frozen=True)
class Speaker:
    name: str
    model: Model
    published: Model  # with the thesis's own forms of `aam`, `flow` and `retina`
    fit: list[Clip]
    test: list[Clip]


def study(entries: Sequence[Entry]) -> Speaker:
    parts = split(entries[::2])
    test = load(sample(entries[1::2], MAX_HELD_OUT_FRAMES))
    clips, unseen = load(parts.fit), load(parts.held_out)
    model = fit_model(parts, clips, unseen, None)
    published = replace(
        model,
        flow=train_silence_detector(FlowMagnitudes, clips, unseen, PUBLISHED),
        appearance=train_silence_detector(lambda: model.aam.parameters, clips, unseen, PUBLISHED, model.appearance.pca),
        retina=train_retina(unseen, PUBLISHED_LEAK),
    )
    return Speaker(entries[0].speaker, model, published, clips, test)


def joined_sound(clips: Sequence[Clip]) -> Float32:
    sound = np.concatenate([clip.sound for clip in clips])
    return sound / sound.std()


def joined_track(clips: Sequence[Clip], values: Callable[[Clip], np.ndarray]) -> Track:
    """Each clip's values for its frames, on the clock of `joined_sound`."""
    starts_s = np.cumsum([0, *(len(clip.sound) / RATE for clip in clips)])
    times_s = [clip.times_s - clip.times_s[0] + start_s for clip, start_s in zip(clips, starts_s, strict=False)]
    rows = [np.reshape(values(clip), (len(clip), -1)) for clip in clips]
    return Track(np.concatenate(times_s), np.concatenate(rows, dtype=np.float32))


def face_record(clips: Sequence[Clip], model: Model) -> FaceRecord:
    """With the true labels for its speech."""
    measures = (lambda mouth: mouth.opening, lip_size, model.appearance_parameters)
    tracks = [
        joined_track(clips, lambda clip, measure=measure: np.array([measure(m) for m, _ in clip.mouths()]))  # type: ignore[misc]
        for measure in measures
    ]
    return FaceRecord(joined_track(clips, lambda clip: clip.speech), *tracks)


def first_seconds(clips: Sequence[Clip], duration_s: float) -> Sequence[Clip]:
    return clips[: int(np.searchsorted(np.cumsum([len(clip.sound) for clip in clips]), duration_s * RATE)) + 1]
