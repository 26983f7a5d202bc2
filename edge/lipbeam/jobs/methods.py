"""The methods of `extract`. Each turns a recording's pieces into the talker's sound."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from lipbeam.audio.echo import without_echo
from lipbeam.audio.finisher import Finisher
from lipbeam.engine import offline
from lipbeam.engine.engine import Engine
from lipbeam.geometry import Geometry
from lipbeam.jobs.recording import Piece
from lipbeam.kernel import Float32
from lipbeam.messages import Cues
from lipbeam.papers import methods as papers
from lipbeam.papers.face import FaceRecord, Track
from lipbeam.papers.features import lip_size
from lipbeam.papers.model import Model
from lipbeam.vision.mouth import Mouth

STREAMING_METHODS = ("live", "linear")
METHODS = (*STREAMING_METHODS, "offline", *papers.METHODS)
SCALES = ("projection", "lips", "none")
MAX_BATCH_S = {"offline": 2 * 3600} | dict.fromkeys(papers.METHODS, 600)  # these hold the recording in memory


def streamed(pieces: Iterable[Piece], geometry: Geometry | None, finisher: Finisher) -> Iterator[Float32]:
    engine = Engine(geometry, finisher)
    for piece in pieces:
        for cues in piece.cues:
            engine.see(cues)
        yield engine.process(piece.microphones, piece.far_end)
    yield engine.finish()


def gathered(pieces: Iterable[Piece]) -> tuple[Float32, Float32, list[Cues]]:
    microphones, far_end, cues = zip(*pieces, strict=True)
    return np.concatenate(microphones).T, np.concatenate(far_end), [frame for some in cues for frame in some]


def whole_file(pieces: Iterable[Piece], geometry: Geometry | None, finisher: Finisher) -> Iterator[Float32]:
    microphones, far_end, cues = gathered(pieces)
    yield offline.separate(microphones, without_echo(microphones, far_end), far_end, cues, geometry, finisher)


class MouthLog:
    """Keeps what the papers' methods read from each mouth that `Vision` sees."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._rows: dict[int, list[tuple]] = defaultdict(list)

    def __call__(self, time_s: float, seat: int, speech: float, mouth: Mouth) -> None:
        self._rows[seat].append(
            (time_s, [speech], [mouth.opening], lip_size(mouth), self._model.appearance_parameters(mouth))
        )

    def talker(self) -> FaceRecord:
        """The face that spoke most."""
        times_s, *columns = zip(*max(self._rows.values(), key=lambda rows: sum(row[1][0] for row in rows)), strict=True)
        return FaceRecord(*(Track(np.array(times_s), np.array(column, np.float32)) for column in columns))


def by_paper(pieces: Iterable[Piece], log: MouthLog, model: Model, method: str, scale: str) -> Iterator[Float32]:
    microphones, far_end, _ = gathered(pieces)
    yield papers.separate(without_echo(microphones, far_end), log.talker(), model, method, scale)
