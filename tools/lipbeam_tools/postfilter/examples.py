"""Training examples: what the real engine hands its last stage in a random scene, and what should come out."""

from functools import partial
from pathlib import Path

import numpy as np

from lipbeam.audio.finisher import FAR_END, Context
from lipbeam.audio.postfilter_inputs import context_row
from lipbeam.audio.stft import BLOCK
from lipbeam.engine.engine import Engine
from lipbeam.geometry import Geometry
from lipbeam.kernel import Float32
from lipbeam.media.output import whole_or_nothing
from lipbeam.messages import Cues
from lipbeam.separation.causal_fit import LOOK_AHEAD
from lipbeam_tools.simulation.random_scene import SceneMaker
from lipbeam_tools.simulation.sources import Sources, simulate_all
from lipbeam_tools.speaking.truth import lately

FACELESS_EVERY = 16  # it is even, so that none of these is a vlog


class Recorder:
    """Takes the post-filter's place in the engine."""

    delay = 0

    def __init__(self) -> None:
        self.blocks: list[Float32] = []
        self.contexts: list[Context] = []

    def reset(self) -> None:
        """It is reset only after a block that is not finite, which no example may hold."""
        raise FloatingPointError("the engine diverged on a simulated scene")

    def __call__(self, signals: Float32, context: Context) -> Float32:
        self.blocks.append(signals.copy())
        self.contexts.append(context)
        return signals[0].copy()


def record(
    microphones: Float32, far_end: Float32, cues: list[Cues], geometry: Geometry | None
) -> tuple[Float32, list[Context]]:
    """(N_SIGNALS, n_samples), and each block's context"""
    recorder = Recorder()
    engine = Engine(geometry, recorder)
    for frame in cues:
        engine.see(frame)
    engine.process(microphones, far_end)
    return np.concatenate(recorder.blocks, axis=1), recorder.contexts


def write_example(path: Path, sources: Sources, seed: int, maker: type[SceneMaker]) -> None:
    scene = maker(sources, seed).scene(faceless=seed % FACELESS_EVERY == 0 and maker is SceneMaker)
    signals, contexts = record(scene.microphones, scene.far_end, scene.cues, scene.geometry)
    hear_all = np.repeat([context.hear_all for context in contexts], BLOCK)
    wanted = np.pad(scene.talkers[..., 0].sum(0) + hear_all * scene.other_voices, (LOOK_AHEAD, 0))[:-LOOK_AHEAD]
    # Nobody in view has spoken, but a voice was taken for theirs and their lips do not deny it.
    is_mistaken = [c.keep_voice * c.keep_remainder == 1 and c.speech > 0.4 for c in contexts]
    is_excused = is_mistaken & ~lately(scene.speaking.max(0), BLOCK) & scene.other_voices.any()
    # The network's inputs ignore level, so the sound can be brought into float16's range.
    sound = np.vstack([signals, wanted]) / (signals[0] + signals[1]).std()
    sound[FAR_END] /= sound[FAR_END].std() + 1e-9
    rows = np.array(list(map(context_row, contexts)), np.float32)
    with whole_or_nothing(path) as unfinished:
        np.savez(unfinished, sound=sound.astype(np.float16), contexts=rows, is_excused=is_excused)


def write_examples(folder: Path, sources: Sources, makers: list[type[SceneMaker]]) -> list[Path]:
    """One file for each maker in the list. Those that are there already are kept, so an interrupted run resumes."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{maker.__name__}-{seed}.npz" for seed, maker in enumerate(makers)]
    missing = [(seed, path) for seed, path in enumerate(paths) if not path.exists()]
    simulate_all([partial(write_example, path, sources, seed, makers[seed]) for seed, path in missing])
    return paths
