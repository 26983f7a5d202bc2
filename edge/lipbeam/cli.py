"""The `lipbeam` command. Jobs import what they need when they run."""

import argparse
import dataclasses
import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from lipbeam.command import run
from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry

if TYPE_CHECKING:
    from lipbeam.service.profile import Profile


def geometry_from(options: argparse.Namespace) -> Geometry | None:
    if (options.mic_spacing, options.camera_fov, options.camera_yaw) == (None, None, None):
        return None
    if options.mic_spacing is None or options.camera_fov is None:
        raise LipbeamError("the geometry needs both --mic-spacing and --camera-fov; give both, or none of it.")
    return Geometry(options.mic_spacing, options.camera_fov, options.camera_yaw or 0.0)


def extract_job(options: argparse.Namespace) -> None:
    from lipbeam.jobs.extract import extract

    extract(
        options.mix,
        options.out,
        video=options.video,
        far_end=options.far_end,
        geometry=geometry_from(options),
        method=options.method,
        scale=options.scale,
        post_filter=options.post_filter,
        vad=options.vad,
        model=options.model,
        face=options.face,
        channels=options.channels,
        plot=options.plot,
        progress=True,
    )


def vad_job(options: argparse.Namespace) -> None:
    from lipbeam.jobs.vad import detect_speech, write_speech

    frames = detect_speech(options.video, vad=options.vad, model=options.model, face=options.face, progress=True)
    write_speech(frames, options.out, [path for path in (options.video, options.model) if path])


def profile_from(options: argparse.Namespace) -> "Profile":
    """The profile, with whatever the options override."""
    from lipbeam.service.profile import NAMES, Profile, load_profile, usual_profile

    path = options.profile or usual_profile()
    profile = load_profile(path) if options.profile or path.exists() else Profile()
    given = {name: value for name, value in vars(options).items() if name in NAMES.values() and value is not None}
    return dataclasses.replace(profile, **given)


def run_job(options: argparse.Namespace) -> None:
    profile = profile_from(options)
    from lipbeam.kernel import announce_compiling
    from lipbeam.service.run import serve

    announce_compiling()
    serve(profile, options.inject)


def status_job(options: argparse.Namespace) -> None:
    from lipbeam.service.status import ask_status, in_words

    print(json.dumps(ask_status()) if options.json else in_words(ask_status()))


def mute_job(options: argparse.Namespace) -> None:
    from lipbeam.service.state import MuteSwitch

    MuteSwitch().set(options.position == "on")


def check_job(options: argparse.Namespace) -> None:
    from lipbeam.check.run import calibrate, check
    from lipbeam.kernel import announce_compiling
    from lipbeam.service.profile import usual_profile

    announce_compiling()
    if options.calibrate:
        calibrate(profile_from(options), options.profile or usual_profile())
    else:
        check(profile_from(options))


def add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--profile", type=Path, metavar="TOML", help="default: ~/.config/lipbeam/profile.toml")
    parser.add_argument("--microphones", metavar="NAME", help="a stereo input device")
    parser.add_argument("--camera", metavar="SOURCE", help="pi, a device such as /dev/video0, or a video to play")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add_device_options(parser)
    parser.add_argument("--output", metavar="NAME", help="the output device that the voice goes to")
    parser.add_argument("--page", dest="page_port", type=int, metavar="PORT", help="serve the aiming page")
    parser.add_argument("--inject", type=Path, metavar="MIX", help="hear this file in place of the microphones")
    parser.set_defaults(job=run_job)


def add_vision_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vad",
        metavar="NAME",
        help="speech detector: fused (default), flow, aam, retina, size, dct, wavelet",
    )
    parser.add_argument("--model", type=Path, metavar="PATH", help="a model from `lipbeam-tools train`")
    parser.add_argument("--face", choices=["left", "right", "largest"], help="hear only this one of several faces")


def add_extract_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mix", type=Path, metavar="MIX", help="two-microphone sound, or a video that has it")
    parser.add_argument("-o", "--out", type=Path, required=True, help=".wav or .flac; .mp4, .mov or .mkv for video")
    parser.add_argument("--video", type=Path, help="the talker's video, if MIX has none; they start together")
    parser.add_argument("--channels", type=int, nargs=2, metavar="N", help="the microphones, of more than two")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="also draw what happened")
    parser.add_argument("--far-end", type=Path, metavar="FILE", help="what the loudspeaker played; its echo goes")
    parser.add_argument(
        "--method",
        default="live",
        metavar="NAME",
        help="live (default), offline (best), linear; from the papers: parra, wang, wang-gmm, wang-hmm, pham, ica",
    )
    parser.add_argument("--scale", metavar="NAME", help="for the papers' methods: projection (default), lips, none")
    parser.add_argument("--post-filter", type=Path, metavar="PATH", help="a network from `lipbeam-tools train`")
    add_vision_options(parser)
    geometry = parser.add_argument_group("geometry", "optional; with it the talker is found sooner")
    geometry.add_argument("--mic-spacing", type=float, metavar="METRES")
    geometry.add_argument("--camera-fov", type=float, metavar="DEG", help="horizontal field of view")
    geometry.add_argument(
        "--camera-yaw",
        type=float,
        metavar="DEG",
        help="of the picture's centre, toward the second microphone",
    )
    parser.set_defaults(job=extract_job)


def add_vad_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", type=Path, metavar="VIDEO")
    parser.add_argument("-o", "--out", type=Path, required=True, help="a CSV file: time, face, speech")
    add_vision_options(parser)
    parser.set_defaults(job=vad_job)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="lipbeam", description="Keep the voice of the person on camera.")
    parser.add_argument("--version", action="version", version=f"lipbeam {version('lipbeam')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add_extract_options(commands.add_parser("extract", help="extract the on-camera voice from a recording"))
    add_vad_options(commands.add_parser("vad", help="say for each frame whether the face is speaking"))
    add_run_options(commands.add_parser("run", help="be a speakerphone"))
    status = commands.add_parser("status", help="show how the speakerphone is doing")
    status.add_argument("--json", action="store_true")
    status.set_defaults(job=status_job)
    mute = commands.add_parser("mute", help="mute or unmute the speakerphone")
    mute.add_argument("position", choices=["on", "off"])
    mute.set_defaults(job=mute_job)
    check = commands.add_parser("check", help="record and look, then say what is wrong")
    add_device_options(check)
    check.add_argument("--calibrate", action="store_true", help="find the geometry, and save it in the profile")
    check.set_defaults(job=check_job)
    return run(parser, arguments)
