"""The thesis's ROC curves (5.4.2, 6.5.1)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from lipbeam.kernel import Float32, Float64
from lipbeam.papers.detectors import DETECTORS
from lipbeam.papers.features import FlowMagnitudes
from lipbeam.papers.retina import RetinaDetector
from lipbeam.papers.silence import FeatureModel, SilenceModel
from lipbeam.vvad.hmm import Hmm
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.speaker import Speaker
from lipbeam_tools.roc import Scores, draw_roc, pool, run_detector, score_detector
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.fitting import fit_hmm
from lipbeam_tools.training.silence import N_STATES, features_of, silences, surprises

WINDOWS = ((6, 5), (10, 5), (15, 5), (10, 10), (10, 1))  # frames in the window, and in the smoothing
RETINA_SETTINGS = ((0.97, 20), (0.97, 1), (0.9, 1), (0.8, 1), (0.8, 5))


def centred(scores: Float64, lag_frames: float) -> Float64:
    """Each score moved back to the middle of the frames that it covers, as one may do with a recording."""
    return scores[np.minimum(np.arange(len(scores)) + int(lag_frames), len(scores) - 1)]


def hmm_scores(model: SilenceModel, clips: Sequence[Clip], features: Sequence[Float32]) -> tuple[Scores, Scores]:
    """As they are live, and centred."""
    scored = [(clip, surprises(model, sequence)) for clip, sequence in zip(clips, features, strict=True)]
    lag_frames = (model.window_frames + model.smoothing_frames - 2) / 2
    return pool(scored), pool((clip, centred(scores, lag_frames)) for clip, scores in scored)


def whitened(speaker: Speaker, name: str, clips: Sequence[Clip]) -> tuple[FeatureModel, list[Float32]]:
    model = speaker.model.flow if name == "flow" else speaker.model.appearance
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


def variants(speaker: Speaker, name: str) -> dict[str, tuple[Scores, Scores]]:
    if name == "retina":
        found = {}
        for leak, n_frames in RETINA_SETTINGS:
            retina = replace(speaker.model.retina, leak=leak, min_silence_frames=n_frames)
            scored = [(clip, run_detector(RetinaDetector(retina), clip)) for clip in speaker.test]
            moved = pool((clip, centred(scores, (n_frames - 1) / 2)) for clip, scores in scored)
            found[f"leak {leak}, minimum {n_frames}"] = pool(scored), moved
        return found
    model, features = whitened(speaker, name, speaker.test)
    models = {f"window {w}, smoothing {s}": SilenceModel(model.silence.hmm, w, s) for w, s in WINDOWS}
    models |= {label: replace(model.silence, hmm=hmm) for label, hmm in silence_choices(speaker, name).items()}
    return {label: hmm_scores(silence, speaker.test, features) for label, silence in models.items()}


def reproduce_detectors(report: Report, speakers: Sequence[Speaker], strangers: Sequence[Clip]) -> None:
    report.heading("Visual voice activity detection (thesis 5.4, 6.5)")
    figure, rows = Figure(figsize=(13, 3.6 * len(speakers)), layout="constrained"), []
    for name, column in zip(("aam", "flow", "retina"), figure.subplots(len(speakers), 3, squeeze=False).T, strict=True):
        results = [variants(speaker, name) for speaker in speakers]
        for speaker, axes, found in zip(speakers, column, results, strict=True):
            axes.set_title(f"{name}, {speaker.name}, live")
            for label, (live, _) in found.items():
                draw_roc(axes, live, label)
        rows += [[f"{name}: {label}", *(s.csd() for found in results for s in found[label])] for label in results[0]]
    header = [
        "Detector",
        *(f"{speaker.name} {timing}" for speaker in speakers for timing in ("live", "centred")),
    ]
    report.table("same_speaker", "CSD in % at 5% FSD, on the training speaker's other clips.", header, rows)
    report.plot("same_speaker", figure)

    pairs = [(speaker, other.name, other.test) for speaker in speakers for other in speakers]
    pairs += [(speaker, "strangers", list(strangers)) for speaker in speakers]
    figure, rows = (
        Figure(figsize=(4.3 * len(pairs) / 2, 7), layout="constrained"),
        [[name] for name in DETECTORS],
    )
    for axes, (speaker, tested, clips) in zip(figure.subplots(2, len(pairs) // 2).flat, pairs, strict=True):
        axes.set_title(f"trained on {speaker.name}, tested on {tested}")
        for row, (name, make) in zip(rows, DETECTORS.items(), strict=True):
            scores = score_detector(partial(make, speaker.model), clips)
            draw_roc(axes, scores, name)
            row.append(scores.csd())
    header = ["Detector", *(f"{speaker.name} on {tested}" for speaker, tested, _ in pairs)]
    report.table("unseen_speakers", "CSD in % at 5% FSD, live, by who was trained on and who tested.", header, rows)
    report.plot("unseen_speakers", figure)
