"""Open a media file, and refuse one that is missing, empty, damaged or cut off."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from lipbeam.errors import LipbeamError
from lipbeam.media.wav import is_unknown, understated_bytes

# Formats that state their length. The rest only estimate it, so a shortfall there proves nothing.
STATES_LENGTH = {"mov", "matroska", "flac", "flv", "asf", "aiff", "au"}
LENGTH_TOLERANCE_S = 0.3  # a last packet of unknown duration, and codec padding


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    """The open file. A decoding error inside the block becomes a message about this file."""
    if not path.is_file():
        raise LipbeamError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.stat().st_size == 0:
        raise LipbeamError(f"{path} is empty.")
    options = {"ignore_length": "1"} if understated_bytes(path) else {}
    try:
        # An absolute path, so that a name with a colon is not taken for a protocol.
        with av.open(str(path.absolute()), container_options=options, metadata_errors="replace") as container:
            yield container
    except av.FFmpegError as error:
        raise LipbeamError(f"{path} is cut off, damaged or not a media file ({error.strerror}).") from error


def start_s(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def duration_s(container: InputContainer, path: Path) -> float | None:
    if (n_bytes := understated_bytes(path)) and (bit_rate := container.streams.audio[0].bit_rate):
        return 8 * n_bytes / bit_rate
    return container.duration / av.time_base if container.duration else None


def is_default(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & av.stream.Disposition.default)


def stated_size(header: bytes) -> int:
    """The size of an AVI or Wave64 file by its first 24 bytes, and 0 for any other."""
    if header.startswith(b"RIFF") and header[8:12] != b"WAVE":
        return int.from_bytes(header[4:8], "little")
    return int.from_bytes(header[16:], "little") if header.startswith(b"riff") else 0


def check_whole(path: Path) -> None:
    """Compare what the file holds with what its header promises, without decoding it."""
    with open_media(path) as container:
        with path.open("rb") as file:
            promised, size = stated_size(file.read(24)), path.stat().st_size
        if size < promised < 2**62 and not is_unknown(promised):
            raise LipbeamError(f"{path} is cut off: it has {size} of its {promised} bytes.")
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
