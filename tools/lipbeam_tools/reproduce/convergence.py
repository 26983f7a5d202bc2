"""Does steering the penalty's step by the lips make Wang's method converge sooner? (thesis 4.7)"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lipbeam.kernel import Float64
from lipbeam.papers.demixing import projected_back
from lipbeam.papers.gradient import Tuning, wang_iterations
from lipbeam.papers.methods import AUDIO_ONLY, AUDIO_VISUAL, lip_surprise
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.mixing import Experiment, other_voice
from lipbeam_tools.reproduce.speaker import Speaker, face_record, first_seconds, joined_sound

DURATION_S, FRAME, N_MIXING_TAPS = 10, 512, 9
SCORED_EVERY = 10
NEAR_DB = 0.5  # "equal final quality": within this of the worst method's best
ALPHAS, XI_FACTORS = (0.2, 0.5), (0.02, 0.15, 1)  # the same grid for all three methods
MAX_ITERATIONS = 400


def nine_taps(side: int, rng: np.random.Generator) -> Float64:
    """The thesis does not print its filters. These are drawn: a source is a little nearer to one microphone."""
    taps = 0.3 * rng.standard_normal((N_MIXING_TAPS, 2)) * 0.7 ** np.arange(N_MIXING_TAPS)[:, None]
    taps[0, side], taps[1, 1 - side] = 1, 0.7
    return taps


def runs_of(speaker: Speaker, voices: list[Path], seed: int) -> dict[str, list[tuple[Tuning, Float64]]]:
    """For each method and tuning, the SIR at every SCORED_EVERY iterations until it stops."""
    rng, clips = np.random.default_rng(seed), first_seconds(speaker.test, DURATION_S)
    sound, face = joined_sound(clips), face_record(clips, speaker.model)
    experiment = Experiment(
        [sound, other_voice(voices, len(sound), rng)], [nine_taps(side, rng) for side in (0, 1)], FRAME
    )
    mixture, covariances = experiment.mixture, experiment.mixture.gradient_covariances()
    methods = {
        "audio only": (AUDIO_ONLY, None),
        "GMM": (AUDIO_VISUAL, lip_surprise(mixture, face, speaker.model, False)),
        "HMM": (AUDIO_VISUAL, lip_surprise(mixture, face, speaker.model, True)),
    }
    found: dict[str, list[tuple[Tuning, Float64]]] = {name: [] for name in methods}
    for (name, (base, surprise)), alpha, factor in itertools.product(methods.items(), ALPHAS, XI_FACTORS):
        tuning = replace(base, alpha=alpha, xi=factor * base.xi, max_iterations=MAX_ITERATIONS)
        steps = itertools.islice(
            wang_iterations(covariances, mixture.n_taps, tuning, surprise),
            SCORED_EVERY - 1,
            None,
            SCORED_EVERY,
        )
        found[name].append((tuning, np.array([experiment.sirs(projected_back(step)).max() for step in steps])))
    return found


def reproduce_convergence(report: Report, speakers: Sequence[Speaker], voices: list[Path]) -> None:
    report.heading("Convergence with audio-visual coherence (thesis 4.7)")
    figure, rows = Figure(figsize=(5.5 * len(speakers), 3.6), layout="constrained"), []
    for seed, (speaker, axes) in enumerate(
        zip(speakers, figure.subplots(1, len(speakers), squeeze=False)[0], strict=True)
    ):
        found = runs_of(speaker, voices, seed)
        goal_db = min(max(sirs[-1] for _, sirs in runs) for runs in found.values()) - NEAR_DB
        for name, runs in found.items():
            good = [
                (int((sirs >= goal_db).argmax()), len(sirs), n)
                for n, (_, sirs) in enumerate(runs)
                if sirs[-1] >= goal_db
            ]
            reached, _, best = min(good)
            tuning, sirs = runs[best]
            stopped = (
                f"over {MAX_ITERATIONS}" if len(sirs) * SCORED_EVERY == MAX_ITERATIONS else len(sirs) * SCORED_EVERY
            )
            rows.append(
                [
                    f"{speaker.name}, {name}",
                    tuning.alpha,
                    f"{tuning.xi:g}",
                    (reached + 1) * SCORED_EVERY,
                    stopped,
                    sirs[-1],
                ]
            )
            axes.plot(SCORED_EVERY * np.arange(1, len(sirs) + 1), sirs, label=name)
        axes.set(title=speaker.name, xlabel="iteration", ylabel="SIR, dB")
        axes.legend()
    header = [
        "Run",
        "alpha",
        "xi",
        "Iterations to equal quality",
        "Iterations until the step is steady",
        "Final SIR, dB",
    ]
    report.table("convergence", "Each method at its best step sizes, to the nearest ten iterations.", header, rows)
    report.plot("convergence", figure)
