"""Score a speech detector as the thesis does (5.1, 5.2)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from lipbeam.kernel import Bool, Float64
from lipbeam.vvad.detector import Detector, Threshold
from lipbeam_tools.training.clips import Clip
from lipbeam_tools.training.labels import runs

FALSE_SILENCE_PERCENT = 5
MISSED_SPEECH_PERCENT = 3  # below a probability of 0.5; missing speech is the worse error
LOG_ODDS_GAP = 7.0  # between the means of speech and silence
WARM_UP_FRAMES = 10  # a detector's window is not yet full


@dataclass(frozen=True)
class Scores:
    """A detector's scores on frames of speech and on frames of silence."""

    speech: Float64
    silence: Float64

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(np.concatenate([part.speech for part in parts]), np.concatenate([part.silence for part in parts]))

    def threshold(self, false_silence_percent: float = FALSE_SILENCE_PERCENT) -> float:
        return float(np.percentile(self.speech, false_silence_percent, method="lower"))

    def csd(self, false_silence_percent: float = FALSE_SILENCE_PERCENT) -> float:
        """Correct silence detection: the percentage of silence found when so much speech is called silent."""
        if not (len(self.speech) and len(self.silence)):
            return np.nan
        return 100 * float(np.mean(self.silence < self.threshold(false_silence_percent)))

    def calibrated(self) -> Threshold:
        """Every detector's probabilities on one scale, which is what the post-filter was trained on."""
        gap = float(self.speech.mean() - self.silence.mean())
        return Threshold(self.threshold(MISSED_SPEECH_PERCENT), LOG_ODDS_GAP / max(gap, 0.1))


def judged(clip: Clip) -> Bool:
    return clip.clear & (np.arange(len(clip)) >= WARM_UP_FRAMES)


def pool(scored: Iterable[tuple[Clip, Float64]]) -> Scores:
    return Scores.joined(
        [Scores(scores[judged(clip) & clip.speech], scores[judged(clip) & ~clip.speech]) for clip, scores in scored]
    )


def run_detector(detector: Detector, clip: Clip) -> Float64:
    return np.array([detector.score(*frame) for frame in clip.mouths()])


def score_detector(make: Callable[[], Detector], clips: Iterable[Clip]) -> Scores:
    return pool((clip, run_detector(make(), clip)) for clip in clips)


def draw_roc(axes: Axes, scores: Scores, label: str) -> None:
    percents = np.linspace(0, 40, 81)
    axes.plot(percents, [scores.csd(percent) for percent in percents], label=label)
    axes.set(xlabel="false silence, %", ylabel="correct silence, %", xlim=(0, 40), ylim=(0, 100))
    axes.grid(True, alpha=0.3)
    axes.legend(loc="lower right", fontsize=8)


def onset_delays_s(clip: Clip, scores: Float64, threshold: float) -> list[float]:
    """After each pause, how long speech goes on before the detector says so; 0 if it said so already."""
    delays_s = []
    for start, end in runs(clip.speech):
        if start >= WARM_UP_FRAMES:
            heard = np.append(scores[start:end] >= threshold, True).argmax()
            delays_s.append(float(clip.periods_s[start : start + heard].sum()))
    return delays_s
