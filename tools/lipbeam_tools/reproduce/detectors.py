"""The thesis's ROC curves (5.4.2, 6.5.1)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from lipbeam.kernel import Float32, Float64
from lipbeam.papers.detectors import DETECTORS
from lipbeam.papers.features import FlowMagnitudes
from lipbeam.papers.methods import DETECTOR_LAG_S
from lipbeam.papers.model import Model
from lipbeam.papers.retina import RetinaDetector, without_short_silences
from lipbeam.papers.silence import FeatureModel, SilenceModel
from lipbeam.vision.flow import MouthMotion
from lipbeam.vvad.hmm import Hmm
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.speaker import Speaker
from lipbeam_tools.roc import Scores, draw_roc, pool, run_detector, score_detector
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.fitting import fit_hmm
from lipbeam_tools.training.silence import N_STATES, features_of, silences, surprises

WINDOWS = ((6, 5), (10, 5), (15, 5), (10, 10), (10, 1))  # frames in the window, and in the smoothing
RETINA_SETTINGS = ((0.97, 20), (0.97, 1), (0.85, 20), (0.85, 1))  # the leak, and the least silence in frames
PUBLISHED_NAMES = ("aam", "flow", "retina")


def centred(scores: Float64, lag: float) -> Float64:
    """Each score moved back to the middle of the frames that it covers, as one may do with a recording."""
    return scores[np.minimum(np.arange(len(scores)) + int(lag), len(scores) - 1)]


def lag_frames(model: Model, name: str) -> float:
    """How long before a score the frames that make it lie, on average."""
    if name == "fused":
        return DETECTOR_LAG_S / MouthMotion.USUAL_PERIOD_S
    if name == "retina":
        return math.log(0.5) / math.log(model.retina.leak)
    part = model.appearance if name == "aam" else getattr(model, name)
    return (len(part.taps) + part.silence.window_frames + part.silence.smoothing_frames - 3) / 2


def recorded_scores(model: Model, name: str, clip: Clip) -> Float64:
    """A detector's scores as they may be used on a recording: centred, and for the retina with its least silence."""
    scores = run_detector(DETECTORS[name](model), clip)
    return centred(without_short_silences(scores) if name == "retina" else scores, lag_frames(model, name))


def hmm_scores(model: SilenceModel, clips: Sequence[Clip], features: Sequence[Float32]) -> tuple[Scores, Scores]:
    """As they are live, and centred."""
    scored = [(clip, surprises(model, sequence)) for clip, sequence in zip(clips, features, strict=True)]
    lag = (model.window_frames + model.smoothing_frames - 2) / 2
    return pool(scored), pool((clip, centred(scores, lag)) for clip, scores in scored)


def whitened(speaker: Speaker, name: str, clips: Sequence[Clip]) -> tuple[FeatureModel, list[Float32]]:
    model = speaker.published.flow if name == "flow" else speaker.published.appearance
    features = features_of(clips, FlowMagnitudes if name == "flow" else lambda: speaker.model.aam.parameters)
    return model, [model.pca.whiten(sequence) for sequence in features]


def silence_choices(speaker: Speaker, name: str) -> dict[str, Hmm]:
    """HMMs from the calmer and from the livelier half of the training silences."""
    sequences = [run for run in silences(speaker.fit, whitened(speaker, name, speaker.fit)[1]) if len(run) > 1]
    sequences.sort(key=lambda run: np.abs(np.diff(run, axis=0)).mean())
    half = len(sequences) // 2
    return {
        "calm silences": fit_hmm(sequences[:half], N_STATES),
        "lively silences": fit_hmm(sequences[half:], N_STATES),
    }


def retina_scores(speaker: Speaker, leak: float, n_frames: int) -> tuple[Scores, Scores]:
    """As the integrator gives them, and centred. A least silence looks ahead in both."""
    model = replace(speaker.model, retina=replace(speaker.model.retina, leak=leak))
    scored = [
        (clip, without_short_silences(run_detector(RetinaDetector(model.retina), clip), n_frames))
        for clip in speaker.test
    ]
    return pool(scored), pool((clip, centred(scores, lag_frames(model, "retina"))) for clip, scores in scored)


def variants(speaker: Speaker, name: str) -> dict[str, tuple[Scores, Scores]]:
    if name == "retina":
        return {f"leak {leak}, least silence {n}": retina_scores(speaker, leak, n) for leak, n in RETINA_SETTINGS}
    model, features = whitened(speaker, name, speaker.test)
    models = {f"window {w}, smoothing {s}": SilenceModel(model.silence.hmm, w, s) for w, s in WINDOWS}
    models |= {label: replace(model.silence, hmm=hmm) for label, hmm in silence_choices(speaker, name).items()}
    return {label: hmm_scores(silence, speaker.test, features) for label, silence in models.items()}


def reproduce_same_speaker(report: Report, speakers: Sequence[Speaker]) -> None:
    figure, rows = Figure(figsize=(13, 3.6 * len(speakers)), layout="constrained"), []
    for name, column in zip(PUBLISHED_NAMES, figure.subplots(len(speakers), 3, squeeze=False).T, strict=True):
        results = [variants(speaker, name) for speaker in speakers]
        for speaker, axes, found in zip(speakers, column, results, strict=True):
            axes.set_title(f"{name}, {speaker.name}, live")
            for label, (live, _) in found.items():
                draw_roc(axes, live, label)
        rows += [[f"{name}: {label}", *(s.csd() for found in results for s in found[label])] for label in results[0]]
    header = ["Detector", *(f"{speaker.name} {timing}" for speaker in speakers for timing in ("live", "centred"))]
    report.table("same_speaker", "CSD in % at 5% FSD, on the training speaker's other clips.", header, rows)
    report.plot("same_speaker", figure)


def reproduce_detectors(report: Report, speakers: Sequence[Speaker], strangers: Sequence[Clip]) -> None:
    report.heading("Visual voice activity detection (thesis 5.4, 6.5)")
    reproduce_same_speaker(report, speakers)
    groups: dict[str, Sequence[Clip]] = {speaker.name: speaker.test for speaker in speakers}
    if strangers:
        groups["strangers"] = strangers
    figure = Figure(figsize=(4.3 * len(groups), 3.6 * len(speakers)), layout="constrained")
    header, columns = ["Detector"], []
    for speaker, row in zip(speakers, figure.subplots(len(speakers), len(groups), squeeze=False), strict=True):
        makers = {f"{name}, as published": partial(DETECTORS[name], speaker.published) for name in PUBLISHED_NAMES}
        makers |= {name: partial(make, speaker.model) for name, make in DETECTORS.items()}
        for axes, (tested, clips) in zip(row, groups.items(), strict=True):
            axes.set_title(f"trained on {speaker.name}, tested on {tested}")
            found = {label: score_detector(make, clips) for label, make in makers.items()}
            for label, scores in found.items():
                draw_roc(axes, scores, label)
            header.append(f"{speaker.name} on {tested}")
            columns.append(found)
    rows = [[label, *(found[label].csd() for found in columns)] for label in columns[0]]
    report.table("unseen_speakers", "CSD in % at 5% FSD, live, by who was trained on and who tested.", header, rows)
    report.plot("unseen_speakers", figure)
