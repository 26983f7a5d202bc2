"""Pham's method with its permutations fixed by each detector (thesis 6.6.1)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lipbeam.papers.demixing import block_covariances, projected_back
from lipbeam.papers.detectors import DETECTORS
from lipbeam.papers.face import Track
from lipbeam.papers.methods import PHAM_BLOCK_FRAMES, pham_ordered, silences
from lipbeam.papers.pham import pham
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.mixing import Experiment, other_voice
from lipbeam_tools.reproduce.speaker import Speaker, first_seconds, joined_sound, joined_track
from lipbeam_tools.roc import pool, run_detector
from lipbeam_tools.simulation.room import Room

DURATION_S, FRAME, N_MIXING_TAPS = 70, 4096, 1000
BEARINGS_DEG = ((-20, 40), (10, -50), (30, -10))
DETECTOR_NAMES, CSDS = ("aam", "flow", "retina", "fused"), (90, 95)


def silent_tracks(speaker: Speaker) -> dict[str, Track]:
    clips = first_seconds(speaker.test, DURATION_S)
    tracks = {"true labels": joined_track(clips, lambda clip: ~clip.speech)}
    for name in DETECTOR_NAMES:
        scores = {id(clip): run_detector(DETECTORS[name](speaker.model), clip) for clip in clips}
        silence = pool((clip, scores[id(clip)]) for clip in clips).silence
        track = joined_track(clips, lambda clip, scores=scores: scores[id(clip)])  # type: ignore[misc]
        for csd in CSDS:
            speech = (track.values > np.percentile(silence, csd)).astype(np.float32)
            tracks[f"{name} at CSD {csd}"] = silences(Track(track.times_s, speech))
    return tracks


def gains_db(speaker: Speaker, voices: list[Path]) -> dict[str, float]:
    sound, tracks = joined_sound(first_seconds(speaker.test, DURATION_S)), silent_tracks(speaker)
    gains: dict[str, list[float]] = {name: [] for name in ("no fix", *tracks)}
    for seed, bearings_deg in enumerate(BEARINGS_DEG):
        rng, room = np.random.default_rng(seed), Room(0.2, 0.2, (10, 10, 10), (5, 4, 1.5))
        responses = [room.response(bearing, 1.5, rng)[:N_MIXING_TAPS] for bearing in bearings_deg]
        experiment = Experiment([sound, other_voice(voices, len(sound), rng)], responses, FRAME)
        unordered = pham(block_covariances(experiment.mixture.spectra, PHAM_BLOCK_FRAMES))
        gains["no fix"].append(float(experiment.sirs(projected_back(unordered)).max()) - experiment.input_sir)
        for name, silent in tracks.items():
            ordered = projected_back(pham_ordered(experiment.mixture, silent))
            gains[name].append(experiment.sirs(ordered)[0] - experiment.input_sir)
    return {name: float(np.mean(values)) for name, values in gains.items()}


def reproduce_permutations(report: Report, speakers: Sequence[Speaker], voices: list[Path]) -> None:
    report.heading("Permutations fixed by the lips (thesis 6.6.1)")
    results = [gains_db(speaker, voices) for speaker in speakers]
    rows = [[name, *(result[name] for result in results)] for name in results[0]]
    caption = "SIR gain in dB, the mean of three placements. With no fix, the better output is taken."
    report.table("permutations", caption, ["Silences from", *(speaker.name for speaker in speakers)], rows)
