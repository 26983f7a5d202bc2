"""Read a video as upright RGB pictures with their times."""

import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from lipbeam.errors import LipbeamError
from lipbeam.kernel import Picture
from lipbeam.media.container import check_whole, duration_s, is_default, open_media, start_s
from lipbeam.media.tags import kept

MAX_SIDE = 8192
WORKING_SIDE = 1280  # larger pictures are reduced to this: the face models would see no more in them
USUAL_FRAME_RATE = 25


def picture_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """The moving picture that a player would pick. A cover image is not one."""
    moving = [each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic]
    if not moving:
        raise LipbeamError(f"{path} has no video; give a video of the talker.")
    return max(moving, key=is_default)


def display_matrix(frame: av.VideoFrame) -> list[int] | None:
    """How a player turns and mirrors the frame: FFmpeg's 3x3 matrix, row by row."""
    # `frame.side_data` would tie the frame into a cycle, and pictures would pile up until the collector ran.
    data = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    return None if data is None else np.frombuffer(bytes(data), np.int32).tolist()


def quarter_turns(frame: av.VideoFrame) -> int:
    """Anticlockwise. Mirroring is left out: the camera's own left and right are what the geometry describes."""
    matrix = display_matrix(frame)
    # Mirroring negates the first column, from which `frame.rotation` is found. The second column stays.
    return round(math.atan2(-matrix[1], matrix[4]) / (math.pi / 2)) if matrix else 0


def upright(frame: av.VideoFrame, reformatter: VideoReformatter, pixel_aspect: float = 1) -> Picture:
    """The right way up, with square pixels."""
    scale = min(WORKING_SIDE / max(frame.width * pixel_aspect, frame.height), 1)
    width, height = max(round(frame.width * pixel_aspect * scale), 1), max(round(frame.height * scale), 1)
    picture = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(picture, quarter_turns(frame)), np.uint8)


class VideoFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        check_whole(path)
        with open_media(path) as container:
            stream = picture_stream(container, path)
            if stream.codec_context is None:
                raise LipbeamError(f"{path} has video in a format that cannot be decoded; convert it to MP4.")
            if max(stream.width, stream.height) > MAX_SIDE:
                raise LipbeamError(f"{path} is {stream.width}x{stream.height}; the limit is {MAX_SIDE} pixels a side.")
            self.start_s = start_s(container)
            self.duration_s = duration_s(container, path)
            self.pixel_aspect = stream.sample_aspect_ratio or Fraction(1)
            self.tags = kept(container.metadata)

    def decoded(self, origin_s: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each frame as stored, and its time since `origin_s`, which always rises."""
        with open_media(self.path) as container:
            stream = picture_stream(container, self.path)
            stream.thread_count = 1  # more threads cost more CPU, and decoding is not what takes the time
            period_s = 1 / float(stream.guessed_rate or USUAL_FRAME_RATE)
            previous_s = None
            for frame in container.decode(stream):
                stamp_s = self.start_s if frame.pts is None else frame.time
                if previous_s is not None and stamp_s <= previous_s:  # AVI and raw streams may have no times
                    stamp_s = previous_s + period_s
                previous_s = stamp_s
                yield stamp_s - origin_s, frame

    def frames(self, origin_s: float | None = None) -> Iterator[tuple[float, Picture]]:
        """Each frame's time and picture. Times count from `origin_s`, by default the file's start."""
        reformatter = VideoReformatter()
        for time_s, frame in self.decoded(self.start_s if origin_s is None else origin_s):
            yield time_s, upright(frame, reformatter, float(self.pixel_aspect))
