"""From folders of voices and noises to a post-filter."""

from pathlib import Path

from lipbeam.media.output import whole_or_nothing
from lipbeam_tools.postfilter.examples import write_examples
from lipbeam_tools.postfilter.fingerprint import NOTE, fingerprint
from lipbeam_tools.postfilter.fit import fit_network
from lipbeam_tools.postfilter.network import export
from lipbeam_tools.simulation.hard_scenes import ClatterSceneMaker, ListenerSceneMaker
from lipbeam_tools.simulation.random_scene import SceneMaker
from lipbeam_tools.simulation.sources import Sources

N_SCENES = {SceneMaker: 2100, ListenerSceneMaker: 500, ClatterSceneMaker: 300}
N_STEPS = 26_000
HERE = Path(__file__).parent


def train_post_filter(sources: Sources, out: Path, cache: Path, effort: float = 1) -> None:
    """`effort` scales both the number of scenes and the number of steps."""
    with whole_or_nothing(out) as partial:
        engine = " ".join(f"{mean:.3f}" for mean in fingerprint())
        # Examples and checkpoints are kept for as long as nothing that made them changes.
        folder = cache / f"scenes-{sources.key(engine, code=[HERE / 'examples.py'])}"
        makers = [maker for maker, n_scenes in N_SCENES.items() for _ in range(round(effort * n_scenes))]
        examples = write_examples(folder, sources, makers or [SceneMaker])
        checkpoint = folder / f"{sources.key(effort, code=[*HERE.glob('*.py')])}.checkpoint"
        export(fit_network(examples, round(effort * N_STEPS), checkpoint), partial, {NOTE: engine})
