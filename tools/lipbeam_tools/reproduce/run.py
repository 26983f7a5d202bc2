"""Run every experiment, and write the report."""

from pathlib import Path

from lipbeam.errors import LipbeamError
from lipbeam_tools.report import Report
from lipbeam_tools.reproduce.convergence import reproduce_convergence
from lipbeam_tools.reproduce.detectors import reproduce_detectors
from lipbeam_tools.reproduce.permutations import reproduce_permutations
from lipbeam_tools.reproduce.scales import reproduce_scales
from lipbeam_tools.reproduce.speaker import study
from lipbeam_tools.simulation.sounds import sound_files
from lipbeam_tools.training.aam import modes_figure
from lipbeam_tools.training.clips import read_corpus
from lipbeam_tools.training.split import MAX_HELD_OUT_FRAMES, by_speaker, load, n_frames, sample

MIN_CLIPS = 30  # of a speaker who is studied: half to train on, and half to test


def reproduce(corpus: Path, out: Path, cache: Path) -> None:
    voices, faces = sound_files(corpus / "speech" / "test"), corpus / "faces" / "train"
    everyone = sorted(by_speaker(read_corpus(faces, cache).entries).values(), key=n_frames, reverse=True)
    studied = [entries for entries in everyone if len(entries) >= MIN_CLIPS]
    others = [entry for entries in everyone if len(entries) < MIN_CLIPS for entry in entries]
    if not studied or len(everyone) < 2:
        raise LipbeamError(f"{faces} needs a folder for each of two or more speakers, one with {MIN_CLIPS} clips.")
    speakers = [study(entries) for entries in studied]
    strangers = load(sample(others, MAX_HELD_OUT_FRAMES))

    report = Report(out, "The two papers, reproduced")
    report.heading(f"Modes of the appearance model of {speakers[0].name} (thesis 3.4)")
    report.plot("modes", modes_figure(speakers[0].model))
    reproduce_detectors(report, speakers, strangers)
    reproduce_convergence(report, speakers, voices)
    reproduce_permutations(report, speakers, voices)
    reproduce_scales(report, speakers, voices, corpus / "hrtf")
    report.save()
