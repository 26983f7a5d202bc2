"""The `lipbeam-tools` command. Jobs import what they need when they run."""

import argparse
import importlib.util
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from lipbeam.command import run
from lipbeam.errors import LipbeamError

DEFAULT_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lipbeam"


def demo(options: argparse.Namespace) -> None:
    """Build a scene, extract its talker and measure the gain."""
    from lipbeam_tools.demo.run import run_demo

    run_demo(options.out, options.video)


def record(options: argparse.Namespace) -> None:
    """Guide a two-minute recording to train on."""
    from lipbeam_tools.record import record

    record(options.out, options.camera, options.microphone)


def train(options: argparse.Namespace) -> None:
    """Train the lips' models on videos (-o NAME.npz), or with --noise the post-filter on voices (-o NAME.onnx).

    With --noise and -o NAME.npz, it fits the filter that says who is speaking.
    """
    out = options.out
    if out.suffix == ".npz" and not options.noise:
        from lipbeam_tools.training.train import train

        print(train(options.folder, out, options.cache))
        return
    if not (out.suffix in (".npz", ".onnx") and options.noise and 0 < options.effort <= 100):
        raise LipbeamError(f"{out} must end in .npz, or in .onnx with --noise and an --effort up to 100.")
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise LipbeamError(f"{out} cannot be trained without PyTorch and onnx; install lipbeam's `network` extra.")
    from lipbeam_tools.postfilter.train import train_post_filter
    from lipbeam_tools.simulation.sources import find_sources
    from lipbeam_tools.speaking.train import train_speaking

    sources = find_sources(options.folder, options.noise, options.vocal, options.faces, options.cache)
    if out.suffix == ".onnx":
        train_post_filter(sources, out, options.cache, options.effort)
    else:
        train_speaking(sources, out, options.cache, options.effort)


def simulate(options: argparse.Namespace) -> None:
    """Make test scenes from videos of people talking alone."""
    from lipbeam_tools.evaluation.simulate import Layout, simulate

    layout = Layout(
        n_others=options.others,
        others_db=options.others_db,
        apart_deg=options.apart,
        noise_db=options.noise_db if options.noise else None,
        echo_db=options.echo_db,
        take_turns=options.take_turns,
        picture_late_s=options.picture_late_ms / 1000,
        rt60_s=options.rt60,
        sway_m=options.sway_cm / 100,
        is_diffuse=options.diffuse,
        is_mono=options.mono,
    )
    simulate(options.clips, options.voices, options.noise, options.out, layout, abs(options.seed))


def evaluate(options: argparse.Namespace) -> None:
    """Score methods on scenes, or with --lips the speech detectors on videos."""
    if options.lips:
        from lipbeam_tools.evaluation.lips import evaluate_lips

        evaluate_lips(options.folder, options.out, options.model, options.cache)
    else:
        from lipbeam_tools.evaluation.evaluate import Judges, evaluate

        asked = Judges(options.dnsmos, options.words)
        evaluate(options.folder, options.out, options.methods, options.model, options.post_filter, asked)


def reproduce(options: argparse.Namespace) -> None:
    """Repeat the two papers' experiments."""
    from lipbeam_tools.reproduce.run import reproduce

    reproduce(options.corpus, options.out, options.cache)


def bench(options: argparse.Namespace) -> None:
    """Compare with other software: `speed`, `echo` on recorded pairs, or `words` on scenes."""
    if options.what == "speed":
        from lipbeam_tools.bench.speed import bench_speed

        bench_speed(options.folder, options.out, options.only, options.minutes)
    elif options.folder is None:
        raise LipbeamError(f"the {options.what} benchmark needs a FOLDER.")
    elif options.what == "echo":
        from lipbeam_tools.bench.echo import bench_echo

        bench_echo(options.folder, options.out)
    else:
        from lipbeam_tools.bench.words import bench_words

        bench_words(options.folder, options.out)


def hil(options: argparse.Namespace) -> None:
    """Test a device from this computer, or with no --host a virtual one."""
    from lipbeam_tools.hil.run import run_suite

    run_suite(options.out, options.host, os.environ.get("SSH_OPTIONS", ""), options.fault, options.only)


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--voices", type=Path, required=True, metavar="DIR", help="recordings of other people")
    parser.add_argument("--others", type=int, default=1, metavar="N", help="other voices, 0 to 2")
    parser.add_argument("--others-db", type=float, default=0, metavar="DB", help="their level, from the talker's")
    parser.add_argument("--apart", type=float, default=50, metavar="DEG", help="their angle from the talker")
    parser.add_argument("--noise", type=Path, metavar="DIR", help="add one of these noises")
    parser.add_argument("--noise-db", type=float, default=0, metavar="DB", help="its level")
    parser.add_argument("--echo-db", type=float, metavar="DB", help="add a far end, whose echo has this level")
    parser.add_argument("--take-turns", action="store_true", help="the other voices come and go")
    parser.add_argument("--picture-late-ms", type=float, default=0, metavar="MS", help="negative for early")
    parser.add_argument("--rt60", type=float, default=0.35, metavar="S", help="the room's reverberation time")
    parser.add_argument("--sway-cm", type=float, default=0, metavar="CM", help="heads move; 1.5 is usual at a webcam")
    parser.add_argument("--diffuse", action="store_true", help="the noise comes from all sides")
    parser.add_argument("--mono", action="store_true", help="one microphone")
    parser.add_argument("--seed", type=int, default=0)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="lipbeam-tools", description="Desktop tools for lipbeam.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(
        job: Callable[[argparse.Namespace], None], source: str | None, out: str, cached: bool = False
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(job.__name__, help=job.__doc__, description=job.__doc__)
        command.set_defaults(job=job)
        if source:
            command.add_argument(source.lower(), type=Path, metavar=source)
        command.add_argument("-o", "--out", type=Path, required=True, metavar=out)
        if cached:
            command.add_argument("--cache", type=Path, default=DEFAULT_CACHE, metavar="DIR", help="safe to delete")
        return command

    add(demo, None, "DIR").add_argument("--video", type=Path, help="a real talker, in place of the generated one")
    command = add(record, None, "NAME.mp4")
    command.add_argument("--camera", metavar="SOURCE", help="as `lipbeam run` takes it, or FFmpeg's DRIVER:NAME")
    command.add_argument("--microphone", metavar="NAME", help="as `lipbeam run` takes it, or FFmpeg's DRIVER:NAME")
    command = add(train, "FOLDER", "MODEL", cached=True)
    command.add_argument("--noise", type=Path, metavar="DIR", help="with voices: noises and music")
    command.add_argument("--vocal", type=Path, metavar="DIR", help="with voices: laughing and singing")
    command.add_argument("--faces", type=Path, metavar="DIR", help="with voices: videos, for some real lips")
    command.add_argument("--effort", type=float, default=1, help="with voices: scales scenes and steps")
    add_layout_options(add(simulate, "CLIPS", "DIR"))
    command = add(evaluate, "FOLDER", "DIR", cached=True)
    command.add_argument(
        "--methods",
        nargs="+",
        default=["live", "auxiva", "ilrma"],
        metavar="NAME",
        help="those of `extract`; auxiva, ilrma, webrtc, rnnoise",
    )
    command.add_argument("--dnsmos", action="store_true", help="also predict listeners' opinions")
    command.add_argument("--words", action="store_true", help="also give whisper-base's word error rate")
    command.add_argument("--lips", action="store_true", help="FOLDER holds videos, as for `train`")
    command.add_argument("--model", type=Path, metavar="PATH")
    command.add_argument("--post-filter", type=Path, metavar="PATH")
    add(reproduce, "CORPUS", "DIR", cached=True)
    command = add(bench, None, "DIR")
    command.add_argument("what", choices=["speed", "echo", "words"])
    command.add_argument(
        "folder", type=Path, nargs="?", metavar="FOLDER", help="for speed, optionally a talker's video"
    )
    sections = ["parts", "files", "live"]
    command.add_argument("--only", nargs="+", choices=sections, default=sections, help="for speed")
    command.add_argument("--minutes", type=float, default=1, help="for speed: the length of the live call")
    command = add(hil, None, "DIR")
    command.add_argument("--host", metavar="USER@HOST")
    command.add_argument("--only", default="", metavar="WORDS", help="pick tests by name, as pytest's -k does")
    command.add_argument("--fault", choices=["swapped", "dead", "bypassed"], help="build it into the virtual device")
    return run(parser, arguments, "`tools`, `live` or `bench`")
