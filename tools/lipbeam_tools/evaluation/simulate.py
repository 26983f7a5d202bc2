"""Make test scenes: a real talker on video, placed with other sounds in a room."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import soundfile

from lipbeam.audio.stft import RATE
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float64
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import VideoFile
from lipbeam.vision.tracker import FaceTracker
from lipbeam_tools.simulation.motion import swayed
from lipbeam_tools.simulation.room import Room, at_level, heard
from lipbeam_tools.simulation.sounds import read_mono, sound_files, turns
from lipbeam_tools.training.clips import find_videos, speech_in
from lipbeam_tools.training.labels import write_labels

LEVEL_DB, HISS_DB = -34, -30
MIN_DURATION_S = 8
CAMERA_FOV_DEG, AIM_ERROR_DEG = 75, 5
ECHO_DELAY = RATE * 60 // 1000


@dataclass(frozen=True)
class Layout:
    """Who else is in the room. Levels are in dB from the talker's."""

    n_others: int = 1
    others_db: float = 0.0
    apart_deg: float = 50.0  # between the talker and each other voice or noise
    noise_db: float | None = None
    echo_db: float | None = None
    take_turns: bool = False  # the others and the far end come and go, and do not talk throughout
    picture_late_s: float = 0.0
    rt60_s: float = 0.35
    sway_m: float = 0.0  # of every head, along each axis
    is_diffuse: bool = False  # the noise comes from all sides
    is_mono: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.n_others <= 2 and 0.1 <= self.rt60_s <= 1.5 and abs(self.picture_late_s) <= 1):
            raise LipbeamError("a scene takes 0 to 2 other voices, an RT60 of 0.1 to 1.5 s, and an offset within 1 s.")
        if not 0 <= self.sway_m <= 0.1:
            raise LipbeamError("a head may sway by 0 to 10 cm.")
        if not all(abs(value or 0) <= 90 for value in (self.others_db, self.apart_deg, self.noise_db, self.echo_db)):
            raise LipbeamError("levels and angles must lie between -90 and 90.")


def first_face_position(video: VideoFile) -> float:
    tracker = FaceTracker()
    for time_s, picture in video.frames():
        if faces := tracker(picture, time_s):
            return 2 * faces[0].box.x / picture.shape[1] - 1
    raise LipbeamError(f"{video.path} shows no face.")


def background(paths: Sequence[Path], n_samples: int, take_turns: bool, rng: np.random.Generator) -> Float64:
    sound = np.resize(read_mono(paths[int(rng.integers(len(paths)))]), n_samples).astype(float)
    return sound * turns(n_samples, 6, 9, rng) if take_turns else sound


def write_scene(
    folder: Path, clip: Path, voices: Sequence[Path], noises: Sequence[Path], layout: Layout, seed: int
) -> None:
    rng, video = np.random.default_rng(seed), VideoFile(clip)
    voice = SoundFile(clip).read(RATE).mean(1)
    if len(voice) < MIN_DURATION_S * RATE or not voice.any():
        raise LipbeamError(f"{clip} has less than {MIN_DURATION_S} seconds of sound.")
    speech, n_samples = speech_in(video, voice), len(voice)
    room, bearing_deg = Room(layout.rt60_s), rng.uniform(-25, 25)
    off_centre_deg = Geometry(room.mic_spacing_m, CAMERA_FOV_DEG).bearing_deg(first_face_position(video))
    geometry = Geometry(room.mic_spacing_m, CAMERA_FOV_DEG, bearing_deg - off_centre_deg + rng.normal(0, AIM_ERROR_DEG))

    def placed(dry: np.ndarray, apart_deg: float, distance_m: float, level_db: float, sway_m: float = 0) -> Float64:
        response = room.response(bearing_deg + apart_deg, distance_m, rng)
        return at_level(swayed(dry, response, sway_m, rng) if sway_m else heard(dry, response), LEVEL_DB + level_db)

    talker = placed(np.roll(voice, -round(layout.picture_late_s * RATE)), 0, 0.8, 0, layout.sway_m)
    side, others = rng.choice([-1, 1]), np.zeros((n_samples, 2))
    for n in range(layout.n_others):
        dry = background(voices, n_samples, layout.take_turns, rng)
        others += placed(dry, side * (-1) ** n * layout.apart_deg, 1.6, layout.others_db, layout.sway_m)
    if layout.noise_db is not None:
        dry = background(noises, n_samples, False, rng)
        if layout.is_diffuse:
            others += at_level(room.all_around(dry, rng), LEVEL_DB + layout.noise_db)
        else:
            others += placed(dry, -side * layout.apart_deg, 1.6, layout.noise_db)
    folder.mkdir()
    if layout.echo_db is not None:
        far_end = at_level(background(voices, n_samples, layout.take_turns, rng), -26).clip(-1, 1)
        others += placed(np.pad(np.tanh(far_end), (ECHO_DELAY, 0))[:n_samples], 70, 0.15, layout.echo_db)
        soundfile.write(folder / "far.wav", far_end, RATE, "FLOAT")
    hiss = at_level(rng.standard_normal(others.shape), LEVEL_DB + HISS_DB)
    for name, sound in {
        "mix": (talker + others + hiss)[:, : 2 - layout.is_mono],
        "target": talker[:, 0],
        "others": others[:, 0],
    }.items():
        soundfile.write(folder / f"{name}.wav", sound, RATE, "FLOAT")
    shutil.copyfile(clip, folder / f"video{clip.suffix}")
    write_labels(folder / "speech.txt", speech)
    (folder / "geometry.json").write_text(json.dumps(asdict(geometry)))


def simulate(clips: Path, voices: Path, noise: Path | None, out: Path, layout: Layout, seed: int) -> None:
    """One scene for each usable video under `clips`."""
    if out.exists():
        raise LipbeamError(f"{out} exists already; give a new folder for the scenes.")
    videos, sounds = find_videos(clips), (sound_files(voices), sound_files(noise) if noise else [])
    out.mkdir(parents=True)
    for n, clip in enumerate(videos):
        try:
            write_scene(out / f"{n:03}-{clip.parent.name}-{clip.stem}", clip, *sounds, layout, seed + n)
        except LipbeamError as error:
            print(f"Skipped: {error}")
    if not (n_scenes := len(list(out.iterdir()))):
        out.rmdir()
        raise LipbeamError(f"{clips} has no video that makes a scene.")
    print(f"Wrote {n_scenes} scenes to {out}.")
