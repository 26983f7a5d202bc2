"""The papers' methods, whole: separate, find the talker's output, and set its scale."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lipbeam.audio.stft import RATE, Stft, hann
from lipbeam.kernel import Bool, Complex128, Float32
from lipbeam.papers.coherence import joint_features
from lipbeam.papers.demixing import block_covariances, demix, projected_back
from lipbeam.papers.face import FaceRecord, Track
from lipbeam.papers.gradient import Tuning, parra, wang_iterations
from lipbeam.papers.ica import ica
from lipbeam.papers.model import Model
from lipbeam.papers.permutation import ordered_by_silence
from lipbeam.papers.pham import pham
from lipbeam.speaking.evidence import STEP, STEP_S, VOICE_HZ, silence_evidence, synchrony_evidence

ROOM_FRAME = 4096
TAPS_SHARE = 4  # the gradient methods' filters are this much shorter than the frame
GRADIENT_BLOCK_S = 1.0
PHAM_BLOCK_FRAMES = 3
COHERENCE_S = 10  # of the recording's start, on which each iteration's coherence is measured
DETECTOR_LAG_S = 0.1
AUDIO_ONLY = Tuning()
AUDIO_VISUAL = replace(AUDIO_ONLY, xi=5.0, zeta=1.0, tolerance=1e-6)  # the drive is about 30, not below 1
ENVELOPE_STFT = Stft(hann(2 * STEP), STEP)


class Mixture:
    def __init__(self, microphones: Float32, frame: int = ROOM_FRAME) -> None:
        """microphones: (2, n_samples) at RATE"""
        self.stft, self.microphones = Stft(hann(frame), frame // 4), microphones
        self.spectra = self.stft.analyse(microphones)
        self.n_taps = frame // TAPS_SHARE

    def outputs(self, demixing: Complex128) -> Float32:
        return self.stft.synthesise(demix(demixing, self.spectra), self.microphones.shape[1])

    def gradient_covariances(self) -> Complex128:
        return block_covariances(self.spectra, round(GRADIENT_BLOCK_S * RATE / self.stft.hop))

    def silent_frames(self, silent: Track) -> Bool:
        """The frames that `silent`, which runs from 0 to 1, covers nearly throughout."""
        offsets = np.linspace(-1.5, 1.5, 7)
        times_s = (np.arange(self.spectra.shape[1])[:, None] + offsets) * self.stft.hop / RATE
        return silent.at(times_s.ravel()).reshape(times_s.shape).min(1) > 0.5


def lip_surprise(mixture: Mixture, face: FaceRecord, model: Model, by_hmm: bool) -> Callable[[Complex128], float]:
    """How badly the better of the two outputs fits the lips."""
    start = Mixture(mixture.microphones[:, : COHERENCE_S * RATE], len(mixture.stft.window))
    return lambda demixing: min(
        model.coherence.surprise(joint_features(face.appearance, output), by_hmm) for output in start.outputs(demixing)
    )


def wang(mixture: Mixture, tuning: Tuning, surprise: Callable[[Complex128], float] | None = None) -> Complex128:
    return deque(wang_iterations(mixture.gradient_covariances(), mixture.n_taps, tuning, surprise), 1)[0]


def pham_ordered(mixture: Mixture, silent: Track) -> Complex128:
    demixing = pham(block_covariances(mixture.spectra, PHAM_BLOCK_FRAMES))
    return ordered_by_silence(demixing, mixture.spectra, mixture.silent_frames(silent))


def silences(speech: Track) -> Track:
    return Track(speech.times_s - DETECTOR_LAG_S, 1 - speech.values)


METHODS: dict[str, Callable[[Mixture, FaceRecord, Model], Complex128]] = {
    "parra": lambda mixture, face, model: parra(mixture.gradient_covariances(), mixture.n_taps, AUDIO_ONLY),
    "wang": lambda mixture, face, model: wang(mixture, AUDIO_ONLY),
    "wang-gmm": lambda mixture, face, model: wang(mixture, AUDIO_VISUAL, lip_surprise(mixture, face, model, False)),
    "wang-hmm": lambda mixture, face, model: wang(mixture, AUDIO_VISUAL, lip_surprise(mixture, face, model, True)),
    "pham": lambda mixture, face, model: pham_ordered(mixture, silences(face.speech)),
    "ica": lambda mixture, face, model: ica(mixture.spectra),
}


def talker_first(mixture: Mixture, demixing: Complex128, face: FaceRecord) -> Complex128:
    """None of the papers says which output is the face's, so this asks the live engine's evidence."""
    low, high = (hz * len(ENVELOPE_STFT.window) // RATE for hz in VOICE_HZ)
    powers = (np.abs(ENVELOPE_STFT.analyse(mixture.outputs(projected_back(demixing)))[..., low:high]) ** 2).sum(2)
    times_s = np.arange(powers.shape[1]) * STEP_S
    opening, speech = (track.at(times_s)[:, 0].astype(float) for track in (face.opening, face.speech))
    weights = np.full(len(times_s), STEP_S)
    first, second = (synchrony_evidence(p, opening, weights) + silence_evidence(p, speech, weights) for p in powers)
    return demixing[:, ::-1] if second > first else demixing


def rescaled(mixture: Mixture, demixing: Complex128, scale: str, size: Track, model: Model) -> Complex128:
    """`scale` is "projection", "lips" or "none". In each case the first output is as loud as at the microphone."""
    projected = projected_back(demixing)
    if scale == "projection":
        return projected
    if scale == "lips":
        demixing = demixing * model.bands.gains(size, mixture.outputs(demixing)[0], len(demixing))[:, None, None]
    wanted, found = (np.linalg.norm(demix(filters, mixture.spectra)[0]) for filters in (projected, demixing))
    return demixing * wanted / (found + 1e-20)


def separate(microphones: Float32, face: FaceRecord, model: Model, method: str, scale: str) -> Float32:
    mixture = Mixture(microphones)
    demixing = talker_first(mixture, METHODS[method](mixture, face, model), face)
    return mixture.outputs(rescaled(mixture, demixing, scale, face.size, model))[0]
