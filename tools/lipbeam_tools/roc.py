"""Score a speech detector as the thesis does (5.1, 5.2)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from lipbeam.kernel import Bool, Float64
from lipbeam.vvad.detectors import Detector
from lipbeam.vvad.silence import Threshold
from lipbeam_tools.training.clips import Clip

FALSE_SILENCE_PERCENT = 5
WARM_UP_FRAMES = 10  # a detector's window is not yet full


@dataclass(frozen=True)
class Scores:
    """A detector's scores on frames of speech and on frames of silence."""

    speech: Float64
    silence: Float64

    def threshold(self, false_silence_percent: float = FALSE_SILENCE_PERCENT) -> float:
        return float(np.percentile(self.speech, false_silence_percent, method="lower"))

    def csd(self, false_silence_percent: float = FALSE_SILENCE_PERCENT) -> float:
        """Correct silence detection: the percentage of silence found when so much speech is called silent."""
        if not (len(self.speech) and len(self.silence)):
            return np.nan
        return 100 * float(np.mean(self.silence < self.threshold(false_silence_percent)))

    def calibrated(self) -> Threshold:
        """Probability 0.5 at the usual false silence, as steep as two Gaussians of equal spread would be."""
        gap = self.speech.mean() - self.silence.mean()
        return Threshold(
            self.threshold(), max(2 * gap / (self.speech.var() + self.silence.var() + 1e-6), 0.1)
        )


def judged(clip: Clip) -> Bool:
    return clip.clear & (np.arange(len(clip)) >= WARM_UP_FRAMES)


def pool(scored: Iterable[tuple[Clip, Float64]]) -> Scores:
    speech, silence = [np.zeros(0)], [np.zeros(0)]
    for clip, scores in scored:
        speech.append(scores[judged(clip) & clip.speech])
        silence.append(scores[judged(clip) & ~clip.speech])
    return Scores(np.concatenate(speech), np.concatenate(silence))


def run_detector(detector: Detector, clip: Clip) -> Float64:
    return np.array([detector.score(*frame) for frame in clip.mouths()])


def score_detector(make: Callable[[], Detector], clips: Iterable[Clip]) -> Scores:
    return pool((clip, run_detector(make(), clip)) for clip in clips)
