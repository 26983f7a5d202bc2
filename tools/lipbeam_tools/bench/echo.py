"""Echo removal on recordings from real devices, beside SpeexDSP and WebRTC's AEC3."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from speechmos import aecmos

from lipbeam.audio.echo import without_echo
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.engine.engine import Engine
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.media.sound import SoundFile
from lipbeam_tools.bench.cancellers import aec3, speex
from lipbeam_tools.metrics import decibels, energy
from lipbeam_tools.report import Report


def audio_path(microphone: Float32, far_end: Float32) -> Float32:
    """These recordings have one microphone and no face, so this is the canceller and post-filter without a beam."""
    engine = Engine()
    return np.concatenate([engine.process(np.stack([microphone, microphone], 1), far_end), engine.finish()])


CANCELLERS: dict[str, Callable[[Float32, Float32], Float32]] = {
    "unprocessed": lambda microphone, far_end: microphone,
    "SpeexDSP": speex,
    "WebRTC AEC3": aec3,
    "lipbeam, canceller alone": lambda microphone, far_end: without_echo(microphone[None], far_end)[0],
    "lipbeam": audio_path,
}


def read_pairs(folder: Path, prefix: str) -> list[tuple[Float32, Float32]]:
    pairs = []
    for path in sorted(folder.glob(f"{prefix}*_mic.*")):
        near, far = (SoundFile(p).read(RATE)[:, 0] for p in (path, path.with_stem(path.stem[:-3] + "lpb")))
        n_samples = min(len(near), len(far)) // BLOCK * BLOCK
        pairs.append((near[:n_samples], far[:n_samples]))
    if not pairs:
        raise LipbeamError(f"{folder} has no {prefix}*_mic and _lpb pairs, as the AEC Challenge names them.")
    return pairs


def bench_echo(folder: Path, out: Path) -> None:
    alone, both = read_pairs(folder, "farend_singletalk"), read_pairs(folder, "doubletalk")
    report, rows = Report(out, "Echo cancellation"), []
    for name, cancel in CANCELLERS.items():
        cancel(*alone[0])  # warm
        started_s = time.process_time()
        left = [cancel(*pair) for pair in alone]
        cost = (time.process_time() - started_s) * RATE / sum(map(len, left))
        removed_db = [decibels(energy(near), energy(rest)) for (near, _), rest in zip(alone, left, strict=True)]
        scores = [
            aecmos.run({"lpb": far, "mic": near, "enh": cancel(near, far).clip(-1, 1)}, sr=RATE, talk_type="dt")
            for near, far in both
        ]
        opinions = (np.mean([score[key] for score in scores]) for key in ("echo_mos", "deg_mos"))
        rows.append([name, np.mean(removed_db), min(removed_db), *opinions, 1000 * cost])
    header = ["Canceller", "Removed, dB", "Least, dB", "AECMOS echo", "AECMOS near voice", "CPU, ms per second"]
    caption = (
        f"{len(alone)} recordings of the far end alone, whole; AECMOS, from 1 to 5, on {len(both)} of double talk."
    )
    report.table("echo", caption, header, rows)
    report.save()
