"""Training examples: what the real engine hands its last stage in a random scene, and what should come out."""

from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from lipbeam.audio.finisher import FAR_END, Context
from lipbeam.audio.postfilter_inputs import context_row
from lipbeam.audio.stft import BLOCK
from lipbeam.engine.engine import Engine
from lipbeam.kernel import Float32
from lipbeam.media.output import whole_or_nothing
from lipbeam.separation.causal_fit import LOOK_AHEAD
from lipbeam_tools.simulation.random_scene import SceneMaker

FACELESS_EVERY = 8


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
        self.blocks.append(signals)
        self.contexts.append(context)
        return signals[0]


def write_example(path: Path, voices: list[Path], noises: list[Path], seed: int) -> None:
    scene = SceneMaker(voices, noises, seed).scene(faceless=seed % FACELESS_EVERY == 0)
    recorder = Recorder()
    engine = Engine(scene.geometry, recorder)
    for cues in scene.cues:
        engine.see(cues)
    engine.process(scene.microphones, scene.far_end)
    signals = np.concatenate(recorder.blocks, axis=1)
    hear_all = np.repeat([context.hear_all for context in recorder.contexts], BLOCK)
    wanted = np.pad(scene.talker + hear_all * scene.other_voices, (LOOK_AHEAD, 0))[:-LOOK_AHEAD]
    # The network's inputs ignore level, so the sound can be brought into float16's range.
    sound = np.vstack([signals, wanted]) / (signals[0] + signals[1]).std()
    sound[FAR_END] /= sound[FAR_END].std() + 1e-9
    contexts = np.array(list(map(context_row, recorder.contexts)), np.float32)
    with whole_or_nothing(path) as partial:
        np.savez(partial, sound=sound.astype(np.float16), contexts=contexts)


def write_examples(folder: Path, voices: list[Path], noises: list[Path], n_scenes: int) -> list[Path]:
    """One file for each scene. Those that are there already are kept, so an interrupted run resumes."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}.npz" for seed in range(n_scenes)]
    jobs = [delayed(write_example)(path, voices, noises, seed) for seed, path in enumerate(paths) if not path.exists()]
    for _ in tqdm(Parallel(n_jobs=-1, return_as="generator")(jobs), "simulating", len(jobs), disable=None, leave=False):
        pass
    return paths
