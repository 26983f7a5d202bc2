"""The two dialogues: checking, and calibrating."""

from pathlib import Path

import tomlkit

from lipbeam.check.direction import fit_geometry, sightings
from lipbeam.check.findings import BAD, audio_load, of_camera, of_microphones, of_speed
from lipbeam.check.session import Session, record_session
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.io.output import whole_or_nothing
from lipbeam.model import load_model
from lipbeam.service.profile import Profile, profile_text
from lipbeam.service.warm import warm_vision

CHECK_S, CALIBRATION_S = 10, 20


def ask(profile: Profile, duration_s: int, request: str) -> Session:
    model = load_model(profile.model)
    warm_vision(profile, model)
    print(f"Recording for {duration_s} seconds. {request}", flush=True)
    return record_session(profile, model, duration_s)


def check(profile: Profile) -> None:
    load = audio_load(profile)
    session = ask(profile, CHECK_S, "From one side of the camera's view, count aloud to ten; then keep quiet.")
    findings = [*of_microphones(session, profile), *of_camera(session), *of_speed(session, load)]
    for verdict, words in findings:
        print(f"{verdict:7}{words}", flush=True)
    if n_faults := sum(finding.verdict == BAD for finding in findings):
        raise LipbeamError(f"{n_faults} fault(s) found.")


def save_geometry(path: Path, geometry: Geometry, channels: tuple[int, int]) -> None:
    """The rest of the profile stays as it was typed."""
    document = tomlkit.parse(profile_text(path) if path.exists() else "")
    document.setdefault("sound", {})["channels"] = list(channels)
    document.setdefault("geometry", {}).update(vars(geometry))
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_or_nothing(path) as partial:
        partial.write_text(tomlkit.dumps(document), "utf-8")


def calibrate(profile: Profile, path: Path) -> None:
    session = ask(profile, CALIBRATION_S, "Keep talking while you move slowly from one side of the view to the other.")
    if fault := session.sound_fault or session.camera_fault:
        raise LipbeamError(fault)
    geometry, swapped = fit_geometry(sightings(session), profile.geometry)
    first, second = profile.channels
    save_geometry(path, geometry, (second, first) if swapped else (first, second))
    print(*(f"{name} = {value}" for name, value in vars(geometry).items()), sep="\n")
    print(f"{'The channels were swapped, and are now in order. ' * swapped}Saved in {path}.")
