"""Pham's method with its permutations fixed by each detector (thesis 6.6.1)."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lipbeam.papers.demixing import block_covariances, projected_back
from lipbeam.papers.face import Track
from lipbeam.papers.permutation import ordered_by_silence, ordered_by_turns
from lipbeam.papers.pham import pham
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.detectors import PUBLISHED_NAMES, recorded_scores
from lipbeam_tools.reproduce.mixing import Experiment, other_voice
from lipbeam_tools.reproduce.speaker import Speaker, first_seconds, joined_sound, joined_track
from lipbeam_tools.roc import pool
from lipbeam_tools.simulation.room import Room

DURATION_S, FRAME, N_MIXING_TAPS = 70, 4096, 1000
BEARINGS_DEG = ((-20, 40), (10, -50), (30, -10))
PHAM_BLOCK_FRAMES = 3  # these filters are far shorter than a frame, so blocks may be short
CSDS = (90, 95)


def silent_tracks(speaker: Speaker) -> dict[str, Track]:
    clips = first_seconds(speaker.test, DURATION_S)
    true = joined_track(clips, lambda clip: ~clip.speech)
    tracks = {"true labels": true}
    detectors = {f"{name}, as published,": (speaker.published, name) for name in PUBLISHED_NAMES}
    detectors |= {name: (speaker.model, name) for name in (*PUBLISHED_NAMES, "fused")}
    for label, detector in detectors.items():
        scores = [recorded_scores(*detector, clip) for clip in clips]
        silence = pool(zip(clips, scores, strict=True)).silence
        for csd in CSDS:
            silent = np.concatenate(scores)[:, None] <= np.percentile(silence, csd)
            tracks[f"{label} at CSD {csd}"] = Track(true.times_s, silent.astype(np.float32))
    return tracks


def gains_db(speaker: Speaker, voices: list[Path]) -> dict[str, float]:
    sound, tracks = joined_sound(first_seconds(speaker.test, DURATION_S)), silent_tracks(speaker)
    gains: dict[str, list[float]] = defaultdict(list)
    for seed, bearings_deg in enumerate(BEARINGS_DEG):
        rng, room = np.random.default_rng(seed), Room(0.2, 0.2, (10, 10, 10), (5, 4, 1.5))
        responses = [room.response(bearing, 1.5, rng)[:N_MIXING_TAPS] for bearing in bearings_deg]
        experiment = Experiment([sound, other_voice(voices, len(sound), rng)], responses, FRAME)
        mixture = experiment.mixture
        unordered = pham(block_covariances(mixture.spectra, PHAM_BLOCK_FRAMES))
        for name, blind in (("no fix", unordered), ("no lips: by ear", ordered_by_turns(unordered, mixture.spectra))):
            gains[name].append(float(experiment.sirs(projected_back(blind)).max()) - experiment.input_sir)
        for name, silent in tracks.items():
            ordered = ordered_by_silence(unordered, mixture.spectra, mixture.silent_frames(silent))
            gains[name].append(experiment.sirs(projected_back(ordered))[0] - experiment.input_sir)
    return {name: float(np.mean(values)) for name, values in gains.items()}


def reproduce_permutations(report: Report, speakers: Sequence[Speaker], voices: list[Path]) -> None:
    report.heading("Permutations fixed by the lips (thesis 6.6.1)")
    results = [gains_db(speaker, voices) for speaker in speakers]
    rows = [[name, *(result[name] for result in results)] for name in results[0]]
    caption = "SIR gain in dB, the mean of three placements. Without the lips, the better output is taken."
    report.table("permutations", caption, ["Silences from", *(speaker.name for speaker in speakers)], rows)
