"""Table 1 and figure 4 of Liu, Wang and Jackson: scale correction from the lips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import fft

from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float64
from lipbeam.media.sound import SoundFile
from lipbeam.papers.demixing import projected_back
from lipbeam.papers.ica import ica
from lipbeam.papers.methods import lip_gains
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.mixing import Experiment, other_voice
from lipbeam_tools.reproduce.speaker import Speaker, face_record, joined_sound
from lipbeam_tools.simulation.room import heard

SNRS_DB = (4, 6, 8, 10, 12)
N_TRIALS, FRAME, N_CLIPS = 20, 512, 2
SCALES = ("no scale correction", "audio-visual", "projection back")
FLAT_BINS = slice(200 * FRAME // RATE, 4000 * FRAME // RATE)


def head_responses(folder: Path, rng: np.random.Generator) -> list[Float64]:
    """One source either side of a dummy head. The files cover its right; the left is their mirror image."""
    azimuths = rng.choice(np.arange(10, 65, 5), 2)
    right, left = (SoundFile(folder / f"az{azimuth:03}.wav").read(RATE).astype(float) for azimuth in azimuths)
    return [response / np.linalg.norm(response) for response in (right, left[:, ::-1])]


def trial(speaker: Speaker, voices: list[Path], hrtf: Path, seed: int, snr_db: float) -> tuple[list[float], Float64]:
    """The input's SIR and each scale's, and each scale's global filter in dB about its mean."""
    rng = np.random.default_rng(seed)
    clips = [speaker.test[n] for n in rng.choice(len(speaker.test), N_CLIPS)]
    sound, responses = joined_sound(clips), head_responses(hrtf, rng)
    sources = [sound, other_voice(voices, len(sound), rng)]
    level = np.std(heard(sources[0], responses[0]) + heard(sources[1], responses[1]))
    experiment = Experiment(
        sources, responses, FRAME, level * 10 ** (-snr_db / 20) * rng.standard_normal((len(sound), 2))
    )
    demixing = ica(experiment.mixture.spectra)
    if experiment.sirs(projected_back(demixing)).argmax():  # the paper supposes that the outputs are in order
        demixing = demixing[:, ::-1]
    size = face_record(clips, speaker.model).size
    gains = lip_gains(experiment.mixture, demixing, size, speaker.model)
    scaled = [demixing, demixing * gains[:, None, None], projected_back(demixing)]
    overall = [(filters[:, 0] * fft.rfft(responses[0], FRAME, axis=0)).sum(1) for filters in scaled]
    overall_db = 20 * np.log10(np.abs(overall) + 1e-9)
    sirs = [experiment.input_sir, *(experiment.sirs(filters)[0] for filters in scaled)]
    return sirs, overall_db - overall_db[:, FLAT_BINS].mean(1, keepdims=True)


def reproduce_scales(report: Report, speakers: Sequence[Speaker], voices: list[Path], hrtf: Path) -> None:
    if not hrtf.is_dir():
        raise LipbeamError(f"{hrtf} is missing; it should hold KEMAR's responses as az000.wav, az005.wav and so on.")
    report.heading("Scale correction (Liu, Wang and Jackson, table 1)")
    trials = [
        [trial(speakers[seed % len(speakers)], voices, hrtf, seed, snr_db) for seed in range(N_TRIALS)]
        for snr_db in SNRS_DB
    ]
    sirs = np.array([[found for found, _ in column] for column in trials]).mean(1).T
    filters_db = np.array([overall_db for _, overall_db in trials[-1]])
    ripples_db = [None, *filters_db[:, :, FLAT_BINS].std(2).mean(0)]
    rows = [[name, *row, ripple] for name, row, ripple in zip(["input", *SCALES], sirs, ripples_db, strict=True)]
    header = ["", *(f"SNR {snr_db} dB" for snr_db in SNRS_DB), "Ripple, dB"]
    caption = f"SIR in dB, the mean of {N_TRIALS} mixtures. Ripple is the global filter's deviation from 0.2 to 4 kHz."
    report.table("scales", caption, header, rows)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(fft.rfftfreq(FRAME, 1 / RATE), filters_db[0].T, label=SCALES)
    axes.set(title="The global filter of one mixture", xlabel="Hz", ylabel="dB", ylim=(-40, 40))
    axes.legend()
    report.plot("global_filter", figure)
