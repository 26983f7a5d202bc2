"""Does steering the penalty's step by the lips make Wang's method converge sooner? (thesis 4.7)"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lipbeam.kernel import Complex128, Float64
from lipbeam.papers.demixing import projected_back
from lipbeam.papers.face import Track
from lipbeam.papers.gradient import Drive, Tuning, until_steady, wang_iterations
from lipbeam.papers.methods import AUDIO_ONLY, AUDIO_VISUAL, lip_drive
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.mixing import Experiment, other_voice
from lipbeam_tools.reproduce.speaker import Speaker, face_record, first_seconds, joined_sound

DURATION_S, FRAME, N_MIXING_TAPS = 10, 512, 9
SCORED_EVERY = 10
NEAR_DB = 1.0  # "equal quality": within this of where sound alone ends, with the thesis's constants
ALPHAS = (0.18, 0.25, 0.35, 0.5, 0.7, 1.0)
XIS = (0.002, 0.007, 0.02, 0.07, 0.2, 0.7, 2.0, 7.0, 20.0)
MAX_ITERATIONS = 3000
DIVERGED = 1e6


def nine_taps(side: int, rng: np.random.Generator) -> Float64:
    """The thesis does not print its filters. These are drawn: a source is a little nearer to one microphone."""
    taps = 0.3 * rng.standard_normal((N_MIXING_TAPS, 2)) * 0.7 ** np.arange(N_MIXING_TAPS)[:, None]
    taps[0, side], taps[1, 1 - side] = 1, 0.7
    return taps


def shuffled(track: Track, rng: np.random.Generator) -> Track:
    """The same lips, with nothing left of when they were seen."""
    return Track(track.times_s, rng.permutation(track.values))


def best_in_grid(cost: Callable[[Tuning, float], float], start: Tuning) -> Tuning:
    """Walk over ALPHAS and XIS until no neighbour is better. `cost` may give up at the bound that it is told."""
    here, lowest, tried = start, cost(start, np.inf), {start}
    while True:
        row, column, before = ALPHAS.index(here.alpha), XIS.index(here.xi), here
        neighbours = [replace(here, alpha=alpha) for alpha in ALPHAS[max(row - 1, 0) : row + 2][::-1]]
        neighbours += [replace(here, xi=xi) for xi in XIS[max(column - 1, 0) : column + 2]]
        for tuning in neighbours:
            if tuning not in tried and (found := cost(tuning, lowest)) < lowest:
                here, lowest = tuning, found
            tried.add(tuning)
        if here is before:
            return here


@dataclass(frozen=True)
class Run:
    tuning: Tuning
    sirs: list[float]  # at every SCORED_EVERY iterations
    steps: list[float]  # at every iteration
    n_to_goal: int | None
    n_to_steady: int | None
    steady_sir: float | None


class Race:
    """One mixture, on which every form of the step is run."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._covariances = experiment, experiment.mixture.gradient_covariances()
        *_, (last, _) = self._iterations(AUDIO_ONLY, None)
        self.goal_db = self._sir(last) - NEAR_DB

    def _iterations(self, tuning: Tuning, drive: Drive | None) -> Iterator[tuple[Complex128, float]]:
        tuning = replace(tuning, max_iterations=MAX_ITERATIONS)
        iterations = wang_iterations(self._covariances, self._experiment.mixture.n_taps, tuning, drive)
        return itertools.takewhile(lambda iteration: abs(iteration[0]).max() < DIVERGED, iterations)

    def _sir(self, demixing: Complex128) -> float:
        return float(self._experiment.sirs(projected_back(demixing)).max())

    def n_to_goal(self, tuning: Tuning, drive: Drive | None, bound: float) -> float:
        for n, (demixing, _) in enumerate(self._iterations(tuning, drive), 1):
            if n >= bound:
                break
            if n % SCORED_EVERY == 0 and self._sir(demixing) >= self.goal_db:
                return n
        return np.inf

    def tuned(self, start: Tuning, drive: Drive | None) -> Tuning:
        return best_in_grid(lambda tuning, bound: self.n_to_goal(tuning, drive, bound), start)

    def run(self, tuning: Tuning, drive: Drive | None) -> Run:
        """Until the step has been steady and the goal has been reached."""
        for_test, for_score = itertools.tee(self._iterations(tuning, drive))
        *_, (n_steady, steady) = enumerate(until_steady(for_test), 1)
        sirs, steps, n_to_goal = [], [], None
        for n, (demixing, step) in enumerate(for_score, 1):
            if n_to_goal and n > n_steady + 1:
                break
            steps.append(step)
            if n % SCORED_EVERY == 0:
                sirs.append(self._sir(demixing))
                n_to_goal = n_to_goal or (n if sirs[-1] >= self.goal_db else None)
        if len(steps) == n_steady:  # it ran out or diverged, and was not stopped
            return Run(tuning, sirs, steps, n_to_goal, None, None)
        return Run(tuning, sirs, steps, n_to_goal, n_steady, self._sir(steady))


def runs_of(speaker: Speaker, voices: list[Path], seed: int) -> tuple[dict[str, Run], dict[str, Run], float]:
    """Each form of the step at its usual sizes and at its best, and the SIR that they must reach."""
    rng, clips = np.random.default_rng(seed), first_seconds(speaker.test, DURATION_S)
    sound, lips = joined_sound(clips), face_record(clips, speaker.model).appearance
    experiment = Experiment(
        [sound, other_voice(voices, len(sound), rng)], [nine_taps(side, rng) for side in (0, 1)], FRAME
    )
    race, wrong_lips = Race(experiment), shuffled(lips, rng)
    usual, best = {"sound alone": race.run(AUDIO_ONLY, None)}, {}
    best["sound alone"] = race.run(race.tuned(AUDIO_ONLY, None), None)
    best["constant"] = race.run(race.tuned(AUDIO_VISUAL, lambda _: 0.0), lambda _: 0.0)
    for name, by_hmm in (("GMM", False), ("HMM", True)):
        drive, control = (lip_drive(experiment.mixture, track, speaker.model, by_hmm) for track in (lips, wrong_lips))
        tuned = race.tuned(replace(AUDIO_VISUAL, alpha=best["constant"].tuning.alpha), drive)
        for runs, tuning in ((usual, AUDIO_VISUAL), (best, tuned)):
            runs[name], runs[f"{name}, lips shuffled"] = race.run(tuning, drive), race.run(tuning, control)
    return usual, best, race.goal_db


def row_of(name: str, run: Run) -> list[str | float | None]:
    on_edge = run.tuning.alpha in (ALPHAS[0], ALPHAS[-1]) or run.tuning.xi in (XIS[0], XIS[-1])
    sizes = f"{run.tuning.alpha:g}, {run.tuning.xi:g}" + " (the grid's edge)" * on_edge
    never = f"over {MAX_ITERATIONS}" if len(run.steps) == MAX_ITERATIONS else "diverged"
    return [name, sizes, run.n_to_goal or never, run.n_to_steady or never, run.steady_sir]


def reproduce_convergence(report: Report, speakers: Sequence[Speaker], voices: list[Path]) -> None:
    report.heading("Convergence with audio-visual coherence (thesis 4.7)")
    figure = Figure(figsize=(5.5 * len(speakers), 7), layout="constrained")
    usual_rows, best_rows = [], []
    for seed, (quality, pace) in enumerate(figure.subplots(2, len(speakers), squeeze=False).T):
        who, (usual, best, goal_db) = speakers[seed].name, runs_of(speakers[seed], voices, seed)
        usual_rows += [row_of(f"{who} to {goal_db:.1f} dB, {name}", run) for name, run in usual.items()]
        best_rows += [row_of(f"{who} to {goal_db:.1f} dB, {name}", run) for name, run in best.items()]
        for name, run in usual.items():
            quality.plot(SCORED_EVERY * np.arange(1, len(run.sirs) + 1), run.sirs, label=name)
            pace.semilogy(run.steps)
        quality.set(title=f"{who}, usual step sizes", ylabel="SIR, dB")
        pace.set(xlabel="iteration", ylabel="the penalty's step")
        quality.legend()
    header = ["Run", "alpha, xi", "Iterations to equal quality", "Until the step is steady", "SIR there, dB"]
    report.table("convergence", "At the usual step sizes.", header, usual_rows)
    report.table("convergence_best", "At the best step sizes. Shuffled lips get the true ones'.", header, best_rows)
    report.plot("convergence", figure)
