"""Open a media file, and refuse one that is missing, empty, damaged or cut off."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from lipbeam.errors import LipbeamError

# Formats that state their length. The rest only estimate it, so a shortfall there proves nothing.
STATES_LENGTH = {"mov", "matroska", "flac", "flv", "asf"}
LENGTH_TOLERANCE_S = 0.3  # a last packet of unknown duration, and codec padding
UNKNOWN_RIFF_SIZE = 0x7FFF0000  # recorders that write to a pipe put this much or more


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    """The open file. A decoding error inside the block becomes a message about this file."""
    if not path.is_file():
        raise LipbeamError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.stat().st_size == 0:
        raise LipbeamError(f"{path} is empty.")
    try:
        # An absolute path, so that a name with a colon is not taken for a protocol.
        with av.open(str(path.absolute()), metadata_errors="replace") as container:
            yield container
    except av.FFmpegError as error:
        raise LipbeamError(f"{path} is cut off, damaged or not a media file ({error.strerror}).") from error


def start_s(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def check_whole(path: Path) -> None:
    """Compare what the file holds with what its header promises, without decoding it."""
    with open_media(path) as container:
        with path.open("rb") as file:
            header, size = file.read(8), path.stat().st_size
        promised = int.from_bytes(header[4:], "little")
        if header.startswith(b"RIFF") and size < promised < UNKNOWN_RIFF_SIZE:
            raise LipbeamError(f"{path} is cut off: it has {size} of its {promised + 8} bytes.")
        if container.duration and container.format.name.split(",")[0] in STATES_LENGTH:
            held_s, promised_s = last_packet_end_s(container), container.duration / av.time_base
            if held_s < promised_s - LENGTH_TOLERANCE_S:
                raise LipbeamError(f"{path} is cut off: it holds {held_s:.1f} of its {promised_s:.1f} seconds.")


def last_packet_end_s(container: InputContainer) -> float:
    ends_s = (
        float((packet.pts + (packet.duration or 0)) * packet.time_base)
        for packet in container.demux()
        if packet.pts is not None and packet.time_base and not packet.is_corrupt
    )
    return max(ends_s, default=0.0)
