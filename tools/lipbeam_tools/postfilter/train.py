"""From folders of voices and noises to a post-filter."""

import hashlib
from pathlib import Path

from lipbeam.media.output import whole_or_nothing
from lipbeam_tools.postfilter.examples import write_examples
from lipbeam_tools.postfilter.fingerprint import NOTE, fingerprint
from lipbeam_tools.postfilter.fit import fit_network
from lipbeam_tools.postfilter.network import export
from lipbeam_tools.simulation.sources import Sources

N_SCENES, N_STEPS = 1600, 24_500
TOOLS = Path(__file__).parents[1]


def digest(*parts: object, code: list[Path]) -> str:
    return hashlib.sha256(ascii([*parts, *(path.read_bytes() for path in sorted(code))]).encode()).hexdigest()[:16]


def train_post_filter(sources: Sources, out: Path, cache: Path, effort: float = 1) -> None:
    """`effort` scales both the number of scenes and the number of steps."""
    with whole_or_nothing(out) as partial:
        engine = " ".join(f"{mean:.3f}" for mean in fingerprint())
        # Examples and checkpoints are kept for as long as nothing that made them changes.
        files = [(path.resolve(), path.stat().st_size) for path in sources.files]
        makers = [*(TOOLS / "simulation").glob("*.py"), TOOLS / "postfilter/examples.py"]
        folder = cache / f"scenes-{digest(files, engine, code=makers)}"
        examples = write_examples(folder, sources, round(effort * N_SCENES) or 1)
        checkpoint = folder / f"{digest(effort, code=[*(TOOLS / 'postfilter').glob('*.py')])}.checkpoint"
        export(fit_network(examples, round(effort * N_STEPS), checkpoint), partial, {NOTE: engine})
