"""The methods of `extract`. Each turns a recording's pieces into the talker's sound."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from lipbeam.audio.finisher import Finisher
from lipbeam.audio.intake import take_in
from lipbeam.audio.stft import RATE
from lipbeam.engine import offline
from lipbeam.engine.engine import Engine
from lipbeam.engine.stream import Stream
from lipbeam.geometry import Geometry
from lipbeam.jobs.recording import Piece
from lipbeam.kernel import Float32
from lipbeam.messages import Cues, Faults
from lipbeam.papers import methods as papers
from lipbeam.papers.face import FaceRecord, Track
from lipbeam.papers.features import lip_size
from lipbeam.papers.model import Model
from lipbeam.vision.mouth import Mouth

STREAMING_METHODS = ("live", "linear")
METHODS = (*STREAMING_METHODS, "offline", *papers.METHODS)
SCALES = ("projection", "lips", "none")
MAX_BATCH_S = {"offline": 2 * 3600} | dict.fromkeys(papers.METHODS, 600)  # these hold the recording in memory


def driven(stream: Stream, pieces: Iterable[Piece], faults: Faults) -> Iterator[Float32]:
    for piece in pieces:
        for cues in piece.cues:
            stream.see(cues)
        yield stream.process(piece.microphones, piece.far_end)
    yield stream.finish()
    faults |= stream.faults


def streamed(
    pieces: Iterable[Piece], geometry: Geometry | None, finisher: Finisher, faults: Faults
) -> Iterator[Float32]:
    return driven(Engine(geometry, finisher), pieces, faults)


def gathered(pieces: Iterable[Piece]) -> tuple[Float32, Float32, list[Cues]]:
    microphones, far_end, cues = zip(*pieces, strict=True)
    return np.concatenate(microphones).T, np.concatenate(far_end), [frame for some in cues for frame in some]


def whole_file(
    pieces: Iterable[Piece], geometry: Geometry | None, finisher: Finisher, faults: Faults
) -> Iterator[Float32]:
    microphones, far_end, cues = gathered(pieces)
    stream = offline.planned(microphones, far_end, cues, geometry, finisher)
    seconds = (slice(start, start + RATE) for start in range(0, len(far_end), RATE))
    yield from driven(stream, (Piece(microphones[:, span].T, far_end[span], []) for span in seconds), faults)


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


def by_paper(
    pieces: Iterable[Piece], log: MouthLog, model: Model, method: str, scale: str, faults: Faults
) -> Iterator[Float32]:
    """These methods need two microphones. Where there is one, it passes as it is."""
    microphones, far_end, _ = gathered(pieces)
    echo_free, is_trusted = take_in(microphones, far_end, faults)
    voice = papers.separate(echo_free * is_trusted, log.talker(), model, method, scale)
    yield np.where(is_trusted, voice, echo_free[0])
