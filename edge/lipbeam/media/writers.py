"""Write one channel of sound as a sound file, or as the new soundtrack of a video."""

import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import soundfile
from av.container import OutputContainer

from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.media.container import open_media
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import USUAL_FRAME_RATE, VideoFile, picture_stream

SOUND_SUFFIXES = (".wav", ".flac")
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
COPIED_CODECS = {"h264", "hevc"}  # what all three containers hold and players expect
AAC_RATES = (8_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
VIDEO_CLOCK = Fraction(1, 90_000)


def write_sound(path: Path, pieces: Iterable[Float32], rate: int) -> None:
    try:
        with soundfile.SoundFile(path, "w", rate, 1, "PCM_24") as file:
            for piece in pieces:
                file.write(piece)
    except soundfile.LibsndfileError as error:
        raise LipbeamError(f"{path.name} cannot be written: {error.error_string}") from error


def sound_packets(stream: av.AudioStream, sound: SoundFile, start_s: float) -> Iterator[av.Packet]:
    position = round(start_s * sound.rate)
    for piece in sound.pieces():
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(piece.T), "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = sound.rate, position, Fraction(1, sound.rate)
        position += len(piece)
        yield from stream.encode(frame)
    yield from stream.encode()


def copied_packets(packets: Iterable[av.Packet], stream: av.VideoStream, origin_s: float) -> Iterator[av.Packet]:
    for packet in packets:
        if packet.pts is not None and packet.time_base:
            shift = round(origin_s / packet.time_base)
            packet.pts, packet.dts = packet.pts - shift, None if packet.dts is None else packet.dts - shift
            packet.stream = stream
            yield packet


def encoded_packets(stream: av.VideoStream, frames: Iterable[tuple[float, av.VideoFrame]]) -> Iterator[av.Packet]:
    for time_s, frame in frames:
        frame.pts, frame.time_base = round(time_s / VIDEO_CLOCK), VIDEO_CLOCK
        frame.pict_type = av.video.frame.PictureType.NONE
        yield from stream.encode(frame)
    yield from stream.encode()


def add_h264(output: OutputContainer, width: int, height: int, rate: Fraction | int) -> av.VideoStream:
    stream = output.add_stream("libx264", rate, options={"crf": "18", "preset": "veryfast"})
    stream.width, stream.height = width // 2 * 2, height // 2 * 2
    stream.codec_context.time_base = VIDEO_CLOCK
    return stream


def packet_time(packet: av.Packet) -> Fraction:
    return (packet.dts or packet.pts or 0) * (packet.time_base or VIDEO_CLOCK)


def write_video(path: Path, video: VideoFile, sound: SoundFile, sound_start_s: float) -> None:
    """The video's picture, copied untouched where it can be, with `sound` from that time on its clock."""
    origin_s = min(video.start_s, sound_start_s)
    with open_media(video.path) as source, av.open(str(path.absolute()), "w") as output:
        original = picture_stream(source, video.path)
        if original.codec_context.name in COPIED_CODECS and source.format.name.startswith(("mov", "matroska")):
            pictures = copied_packets(source.demux(original), output.add_stream_from_template(original), origin_s)
        else:
            stream = add_h264(output, original.width, original.height, original.guessed_rate or USUAL_FRAME_RATE)
            pictures = encoded_packets(stream, video.decoded(origin_s))
        track = output.add_stream("aac", sound.rate if sound.rate in AAC_RATES else 48_000, layout="mono")
        for packet in heapq.merge(pictures, sound_packets(track, sound, sound_start_s - origin_s), key=packet_time):
            output.mux(packet)
