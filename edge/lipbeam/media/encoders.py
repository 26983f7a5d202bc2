"""How each kind of file stores one channel of sound."""

import os
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
import soundfile
from av.container import OutputContainer

from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.media.output import naming_full_disk

# Lossless where the container's players take it.
AAC = "aac", "fltp", {"aac_coder": "fast"}  # at our bit rates the fast coder is also the more exact
FLAC = "flac", "s32", {"bits_per_raw_sample": "24"}
ENCODERS = {  # the codec, its sample format and its options
    ".flac": FLAC,
    ".m4a": AAC,
    ".mp3": ("libmp3lame", "fltp", {}),
    ".opus": ("libopus", "flt", {}),
    ".mp4": AAC,
    ".mov": ("pcm_s24le", "s32", {}),
    ".mkv": FLAC,
}
# Lossy sound gets the bits of one channel of its source. Fewer than these can be heard, and more only cost time.
MIN_BIT_RATE, MAX_BIT_RATE = 128_000, 192_000
USUAL_RATE = 48_000  # every encoder takes it, and players take lossy sound at no higher one
WAV_TAGS = ("title", "artist", "album", "date", "comment", "genre", "copyright")


def add_sound(output: OutputContainer, path: Path, rate: int, source_bit_rate: int | None) -> av.AudioStream:
    codec, sample_format, options = ENCODERS[path.suffix.lower()]
    if (rates := av.Codec(codec, "w").audio_rates) and (rate not in rates or rate > USUAL_RATE):
        rate = USUAL_RATE
    bit_rate = min(max(source_bit_rate or MAX_BIT_RATE, MIN_BIT_RATE), MAX_BIT_RATE)
    stream = output.add_stream(codec, rate, options, layout="mono", format=sample_format, bit_rate=bit_rate)
    return cast(av.AudioStream, stream)


def sound_packets(stream: av.AudioStream, pieces: Iterable[Float32], rate: int, start_s: float) -> Iterator[av.Packet]:
    position = round(start_s * rate)
    for piece in filter(len, pieces):
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(piece.reshape(1, len(piece))), "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, position, Fraction(1, rate)
        position += len(piece)
        yield from stream.encode(frame)
    yield from stream.encode()


def write_wav(path: Path, pieces: Iterable[Float32], rate: int, tags: Mapping[str, str]) -> None:
    """Not by FFmpeg, whose 24-bit WAV has the extensible header that Python 3.11's `wave` cannot read."""
    try:
        with soundfile.SoundFile(os.fsencode(path), "w", rate, 1, "PCM_24", format="WAV") as file:
            for name, value in tags.items():
                if value and name.lower() in WAV_TAGS:
                    setattr(file, name.lower(), value)
            for piece in pieces:
                file.write(piece)
    except soundfile.LibsndfileError as error:
        with naming_full_disk(path), path.open("ab") as again:
            again.write(bytes(4096))  # libsndfile says only "System error"; this raises the system's own
        raise LipbeamError(f"{path.name} cannot be written: {error.error_string}") from error
