"""The figures of a hardware test run, each against its limit."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lipbeam_tools.report import Report


class Results:
    def __init__(self, folder: Path, title: str) -> None:
        self.report = Report(folder, title)
        self._rows: list[list] = []
        self._figures: dict[str, Figure] = {}

    def judge(self, name: str, value: float | None, least: float = -math.inf, most: float = math.inf) -> bool:
        """A figure that this device does not have is None, and is shown as such."""
        limits = [
            f"{words} {limit:g}" for words, limit in (("at least", least), ("at most", most)) if abs(limit) < math.inf
        ]
        is_met = value is None or bool(least <= value <= most)
        verdict = "not measured" if value is None else "ok" if is_met else "FAILED"
        self._rows.append([name, value, ", ".join(limits), verdict])
        return is_met

    def plot(self, name: str, period_s: float, tracks: Mapping[str, np.ndarray]) -> None:
        figure = self._figures[name] = Figure(figsize=(10, 2.6), layout="constrained")
        axes = figure.subplots()
        for label, values in tracks.items():
            axes.plot(period_s * np.arange(len(values)), values, label=label, linewidth=1)
        axes.set(title=name, xlabel="Seconds")
        axes.legend(loc="lower right")

    def save(self, outcomes: Mapping[str, str]) -> None:
        self.report.table("figures", "Figures", ["", "Measured", "Limit", ""], self._rows)
        self.report.table("tests", "Tests", ["", "Outcome"], list(outcomes.items()), echo=False)
        for n, figure in enumerate(self._figures.values(), 1):
            self.report.plot(f"plot-{n}", figure)
        self.report.save()
