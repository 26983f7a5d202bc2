"""How well each detector does on a folder of labelled faces."""

from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure

from lipbeam.papers.detectors import DETECTORS
from lipbeam.papers.model import load_model
from lipbeam.papers.retina import without_short_silences
from lipbeam_tools.report import Report
from lipbeam_tools.roc import Scores, draw_roc, onset_delays_s, pool, run_detector
from lipbeam_tools.training.clips import Entry, read_corpus
from lipbeam_tools.training.split import by_speaker

LOOKING_AHEAD = "retina, with its least silence"  # which a detector that runs frame by frame cannot apply
ROWS = (*DETECTORS, LOOKING_AHEAD)


def judge(row: str, entries: list[Entry], model_path: Path | None) -> tuple[Scores, list[float]]:
    name = "retina" if row == LOOKING_AHEAD else row
    model, delays_s, scored = load_model(model_path), [], []
    for entry in entries:
        clip, detector = entry.load(), DETECTORS[name](model)
        scores = run_detector(detector, clip) - detector.threshold.score
        if row == LOOKING_AHEAD:
            scores = without_short_silences(scores)
        delays_s += onset_delays_s(clip, scores, 0)
        scored.append(pool([(clip, scores)]))
    return Scores.joined(scored), delays_s


def evaluate_lips(folder: Path, out: Path, model: Path | None, cache: Path) -> None:
    load_model(model)
    corpus, report = read_corpus(folder, cache), Report(out, f"Speech detectors on {folder.resolve().name}")
    figure, rows = Figure(figsize=(6, 4.5), layout="constrained"), []
    axes = figure.subplots()
    results = Parallel(n_jobs=-1)(delayed(judge)(name, corpus.entries, model) for name in ROWS)
    for name, (scores, delays_s) in zip(ROWS, results, strict=True):
        draw_roc(axes, scores, name)
        late_ms = 1000 * np.percentile(delays_s or [np.nan], (50, 90))
        missed, false = (100 * np.sum(wrong) / max(len(wrong), 1) for wrong in (scores.speech < 0, scores.silence >= 0))
        rows.append([name, scores.csd(), missed, false, *late_ms])
    header = [
        "Detector",
        "CSD at 5% FSD",
        "Speech missed, %",
        "Silence called speech, %",
        "Median onset delay, ms",
        "90th percentile",
    ]
    caption = f"{len(by_speaker(corpus.entries))} people. All columns but the first are at a probability of 0.5."
    report.table("detectors", caption, header, rows)
    report.plot("roc", figure)
    report.save()
