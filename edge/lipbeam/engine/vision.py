"""Pictures in, cues out."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry
from lipbeam.kernel import Picture
from lipbeam.messages import MAX_FACES, Cues, FaceCue
from lipbeam.vision.mouth import Mouth
from lipbeam.vision.mouths import MouthReader, Sighting
from lipbeam.vvad.detector import Detector, LipModel

MIN_WIDTH_SHARE = 0.5  # of the nearest face's: a smaller one is a passer-by
MEMORY_S = 3.0  # for so long the nearest face still counts when it is lost, so a passer-by cannot take its turn
PICKS = {
    "largest": lambda sighting: -sighting.face.box.side,
    "left": lambda sighting: sighting.face.box.x,
    "right": lambda sighting: -sighting.face.box.x,
}


def as_rgb(picture: ArrayLike) -> Picture:
    """The one layout that the kernels read. A picture that has it already is not copied."""
    pixels = np.atleast_3d(array := np.asarray(picture))
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or pixels.shape[2] not in (1, 3, 4) or not array.size:
        raise LipbeamError(
            f"the picture is {array.dtype} of shape {array.shape}; give uint8 as (height, width, 3) RGB, RGBA or grey."
        )
    return np.require(pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[:, :, :3], requirements="C")


class Seat:
    """One face's detector, and where that face last was."""

    def __init__(self, sighting: Sighting, detector: Detector) -> None:
        self.identity, self.box, self.detector = sighting.face.identity, sighting.face.box, detector
        self.seen_s = -math.inf


class Vision:
    def __init__(
        self,
        model: LipModel,
        geometry: Geometry | None = None,
        face: str | None = None,
        on_mouth: Callable[[float, int, float, Mouth], None] | None = None,
    ) -> None:
        """`on_mouth` is told the time, seat, speech probability and mouth of each face that may be heard."""
        if face is not None and face not in PICKS:
            raise LipbeamError(f"{face!r} does not pick a face; choose from {', '.join(PICKS)}.")
        self._model = model
        self._geometry, self._pick = geometry, PICKS[face] if face else None
        self._reader, self._on_mouth = MouthReader(), on_mouth
        self._seats: dict[int, Seat] = {}

    def __call__(self, picture: ArrayLike, time_s: float) -> Cues | None:
        """The cues of one frame, or None if it came too soon after the last to be read."""
        if not isinstance(time_s, Real) or not math.isfinite(time_s):
            raise LipbeamError(f"the picture's time is {time_s!r}; give seconds from the first sample.")
        picture, time_s = as_rgb(picture), float(time_s)
        sightings = self._reader(picture, time_s)
        if sightings is None:
            return None
        numbers = self._seat(sightings, time_s)
        recent = [seat.box.side for seat in self._seats.values() if time_s - seat.seen_s < MEMORY_S]
        near = [s for s in sightings if s.face.box.side >= MIN_WIDTH_SHARE * max(recent)]
        if self._pick:
            near = sorted(near, key=self._pick)[:1]
        faces = (self._cue(numbers[sighting.face.identity], sighting, picture.shape[1]) for sighting in near)
        return Cues(time_s, tuple(faces))

    def _cue(self, number: int, sighting: Sighting, width: int) -> FaceCue:
        seat = self._seats[number]
        speech = seat.detector.threshold.probability(seat.detector.score(sighting.mouth, sighting.period_s))
        if math.isnan(speech):  # the audio path drops this cue, and reports the fault
            seat.detector = self._model.detector()
        elif self._on_mouth:
            self._on_mouth(seat.seen_s, number, speech, sighting.mouth)
        position = 2 * sighting.face.box.x / width - 1
        bearing_deg = self._geometry.bearing_deg(position) if self._geometry else None
        return FaceCue(number, speech, sighting.mouth.opening, bearing_deg, position)

    def _seat(self, sightings: list[Sighting], time_s: float) -> dict[int, int]:
        """The seat of each identity. A new one takes the nearest empty seat of its size, else an unused one."""
        identities = {sighting.face.identity for sighting in sightings}
        numbers = {seat.identity: number for number, seat in self._seats.items() if seat.identity in identities}
        for sighting in sightings:
            face = sighting.face
            if face.identity not in numbers:
                empty = [number for number in range(MAX_FACES) if number not in numbers.values()]
                numbers[face.identity] = min(empty, key=lambda number: self._gap(number, sighting))
                self._seats[numbers[face.identity]] = Seat(sighting, self._model.detector())
            seat = self._seats[numbers[face.identity]]
            seat.box, seat.seen_s = face.box, time_s
        return numbers

    def _gap(self, number: int, sighting: Sighting) -> float:
        """In face widths. An unused seat is further than any that the face may have left."""
        if number not in self._seats:
            return 100.0
        was, box = self._seats[number].box, sighting.face.box
        other_size = min(was.side, box.side) < MIN_WIDTH_SHARE * max(was.side, box.side)
        return math.hypot(was.x - box.x, was.y - box.y) / box.side + 100 * other_size
