"""Ask a speech recogniser whose words come through: the talker's, or the other person's."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from transformers import pipeline

import lipbeam
from lipbeam.audio.stft import RATE
from lipbeam.media.sound import SoundFile
from lipbeam_tools.evaluation.scenes import open_scenes
from lipbeam_tools.report import Report

RECOGNISER = "openai/whisper-tiny"
HEARD_S = 30  # what the recogniser takes at once


def bench_words(folder: Path, out: Path) -> None:
    """No transcripts are needed: each person's words are what the recogniser hears of them alone."""
    scenes, recognise = open_scenes(folder), pipeline("automatic-speech-recognition", RECOGNISER)
    report = Report(out, "Words that come through")

    def words(sound: np.ndarray) -> Counter[str]:
        heard = sound[: HEARD_S * RATE] / (np.abs(sound).max() + 1e-9)
        text = recognise(heard, generate_kwargs={"language": "en", "num_beams": 1, "max_new_tokens": 160})["text"]
        return Counter(re.findall(r"[a-z']+", text.lower()))

    counts = np.zeros((3, 2))
    for scene in scenes:
        talker, other = words(scene.sound("target")), words(scene.sound("others"))
        own_words = (talker - other, other - talker)  # words that both say prove nothing
        path = out / f"{scene.folder.name}.wav"
        lipbeam.extract(scene.mix, path, video=scene.video, far_end=scene.far_end, geometry=scene.geometry)
        counts[0] += [own.total() for own in own_words]
        for row, sound in zip(counts[1:], (scene.sound("mix")[:, 0], SoundFile(path).read(RATE)[:, 0]), strict=True):
            heard = words(sound) - (talker & other)
            row += [(heard & own).total() for own in own_words]
    rows = [[name, *(100 * row / counts[0])] for name, row in zip(("unprocessed", "lipbeam"), counts[1:], strict=True)]
    caption = f"{len(scenes)} scenes, {counts[0, 0]:.0f} and {counts[0, 1]:.0f} words, as heard by {RECOGNISER}."
    report.table("words", caption, ["", "Talker's words heard, %", "Other's words heard, %"], rows)
    report.save()
