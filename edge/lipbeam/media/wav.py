"""Compare a WAV file's header with what it holds. FFmpeg believes the header, and recorders often get it wrong."""

import re
from pathlib import Path
from typing import BinaryIO

from lipbeam.errors import LipbeamError

# What recorders put for a size that they do not know yet: about the most that 31 or 32 bits hold.
UNKNOWN_SIZES = (range(0x7FFF_0000, 0x8001_0000), range(0xFFFF_0000, 2**32))
MAX_PADDING = 2**20  # zeros up to the end of a disk's cluster
CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
APPENDED_TAG = re.compile(rb"ID3[\2-\4]|TAG|APETAGEX")  # taggers add these outside any chunk


def is_unknown(size: int) -> bool:
    return any(size in sizes for sizes in UNKNOWN_SIZES)


def stated_sound(file: BinaryIO) -> tuple[int, int] | None:
    """Where the samples start and how many bytes the header gives them, or None if this is no WAV."""
    header = file.read(36)
    if header[:4] not in (b"RIFF", b"RF64", b"BW64") or header[8:12] != b"WAVE":
        return None
    file.seek(12)
    while len(chunk := file.read(8)) == 8:
        size = int.from_bytes(chunk[4:], "little")
        if chunk.startswith(b"data"):
            return file.tell(), int.from_bytes(header[28:], "little") if header[12:16] == b"ds64" else size
        file.seek(size + size % 2, 1)
    return None


def is_sound(file: BinaryIO, size: int) -> bool:
    """Whether the rest of the file is more samples, and not padding, a tag or other chunks."""
    n_chunks, position = 0, file.tell()
    while CHUNK_NAME.match(chunk := (ahead := file.read(9)).removeprefix(b"\0")):  # an odd size may be padded
        n_bytes = int.from_bytes(chunk[4:8], "little")
        if n_bytes > max(size - position, MAX_PADDING):
            break
        n_chunks, position = n_chunks + 1, file.seek(position + len(ahead) - len(chunk) + 8 + n_bytes)
    file.seek(position)
    rest = file.read(MAX_PADDING).lstrip(b"\0")
    return not APPENDED_TAG.match(rest) and (size - position > MAX_PADDING or (len(rest) > 8 and not n_chunks))


def understated_bytes(path: Path) -> int | None:
    """The bytes of sound in a WAV whose header states too few, and otherwise None. One that is cut off is refused."""
    with path.open("rb") as file:
        if not (stated := stated_sound(file)):
            return None
        (start, promised), size = stated, path.stat().st_size
        if promised > size and not is_unknown(promised):  # some writers count the header as sound
            raise LipbeamError(f"{path} is cut off: it has {size} of its {start + promised} bytes.")
        end = file.seek(min(start + promised, size))
        if file.read(4) == b"RIFF":
            raise LipbeamError(f"{path} is several WAV files in a row; join them with a sound editor.")
        file.seek(end)
        return size - start if is_sound(file, size) else None
