"""What the files that `extract` writes hold, and how writing them fails."""

import resource
import signal
import subprocess
import sys
import wave
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
import soxr

import lipbeam
from helpers import level_db
from lipbeam.audio.stft import RATE
from lipbeam.media.output import whole_or_nothing
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import VideoFile
from lipbeam.media.writers import write_sound, write_video
from lipbeam_tools.demo.speech import talker_voice
from lipbeam_tools.metrics import si_sdr

VIDEOS = ["mp4", "mov", "mkv"]
TAGS = {"title": "Café", "creation_time": "2024-05-01T10:00:00.000000Z", "location": "+48.1000+011.5000/"}
HEVC = {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=none", "preset": "ultrafast"}}


@pytest.fixture(scope="module")
def speech():
    voice = talker_voice(4)
    return (0.5 * voice / np.abs(voice).max()).astype(np.float32)


@pytest.fixture(scope="module")
def voice(speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("voice") / "voice.wav"
    soundfile.write(path, soxr.resample(speech, RATE, 48000), 48000, "PCM_24")
    return SoundFile(path)


def movie(path, codec="libx264", options=None, tags=None, prepare=lambda output, stream: None):
    pictures = np.random.default_rng(0).integers(0, 255, (10, 64, 96, 3), np.uint8)
    named_keys = {"movflags": "use_metadata_tags"} if any("." in name for name in tags or {}) else {}
    with av.open(str(path), "w", container_options=named_keys) as output:
        output.metadata.update(tags or {})
        stream = output.add_stream(codec, 25, options, width=96, height=64)
        prepare(output, stream)
        for picture in pictures:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        output.mux(stream.encode())
    return VideoFile(path)


def rewritten(video, voice, suffix):
    path = video.path.with_name(f"out.{suffix}")
    write_video(path, video, voice, 0)
    return av.open(str(path))


def payloads(container):
    return [bytes(packet) for packet in container.demux(video=0)]


@pytest.mark.parametrize(("name", "tag"), [("a.mov", "hvc1"), ("a.mp4", "hvc1"), ("a.mp4", "hev1"), ("a.mkv", None)])
@pytest.mark.parametrize("suffix", ["mp4", "mov"])
def test_hevc_is_copied_with_its_tag_or_else_the_one_that_apple_plays(tmp_path, voice, name, tag, suffix):
    video = movie(tmp_path / name, **HEVC, prepare=lambda _, stream: tag and setattr(stream, "codec_tag", tag))
    with rewritten(video, voice, suffix) as output, av.open(str(video.path)) as source:
        assert output.streams.video[0].codec_tag == (tag or "hvc1")
        assert payloads(output) == payloads(source)


@pytest.mark.parametrize(("suffix", "tag"), [("mp4", "dvh1"), ("mov", "hvc1")])
def test_dolby_visions_tag_is_kept_where_it_can_be_written(tmp_path, voice, suffix, tag):
    video = movie(tmp_path / "a.mp4", **HEVC, prepare=lambda _, stream: setattr(stream, "codec_tag", "dvh1"))
    with rewritten(video, voice, suffix) as output:
        assert output.streams.video[0].codec_tag == tag


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
@pytest.mark.parametrize("suffix", VIDEOS)
def test_rotation_mirroring_pixel_aspect_and_colours_are_kept(tmp_path, voice, codec, suffix):
    def prepare(_, stream):
        stream.set_display_rotation(90, hflip=True)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.color_primaries = stream.color_trc = stream.colorspace = 1  # BT.709

    def shown(container):
        frame = next(container.decode(video=0))
        matrix = np.frombuffer(bytes(frame.side_data["DISPLAYMATRIX"]), np.int32)[[0, 1, 3, 4]].tolist()
        return matrix, container.streams.video[0].sample_aspect_ratio, frame.colorspace, frame.color_trc

    video = movie(tmp_path / "a.mp4", codec, prepare=prepare)
    with rewritten(video, voice, suffix) as output, av.open(str(video.path)) as source:
        assert shown(output) == shown(source)


@pytest.mark.parametrize("suffix", VIDEOS)
def test_a_pixel_aspect_that_only_the_container_states_is_kept(tmp_path, voice, suffix):
    square = movie(tmp_path / "square.mp4")
    with av.open(str(square.path)) as source, av.open(str(tmp_path / "wide.mp4"), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        for packet in list(source.demux(video=0))[:-1]:
            packet.stream = stream
            output.mux(packet)
    with rewritten(VideoFile(tmp_path / "wide.mp4"), voice, suffix) as output:
        assert output.streams.video[0].sample_aspect_ratio == 2
        assert [frame.time for frame in output.decode(video=0)] == pytest.approx(np.arange(10) / 25)


@pytest.mark.parametrize("tags", [TAGS, TAGS | {"com.apple.quicktime.make": "Apple"}], ids=["camera", "phone"])
@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
@pytest.mark.parametrize("suffix", VIDEOS)
def test_tags_timecode_and_chapters_are_kept(tmp_path, voice, suffix, codec, tags):
    def prepare(output, stream):
        stream.metadata.update(timecode="01:02:03:04", language="spa")
        output.set_chapters([{"id": 1, "start": 0, "end": 9, "time_base": Fraction(1, 25), "metadata": {"title": "I"}}])

    with rewritten(movie(tmp_path / "a.mov", codec, tags=tags, prepare=prepare), voice, suffix) as output:
        found = {name.lower(): value for name, value in (output.metadata | output.streams.video[0].metadata).items()}
        assert found.items() >= (tags | {"timecode": "01:02:03:04", "language": "spa"}).items()
        assert [chapter["metadata"]["title"] for chapter in output.chapters()] == ["I"]


@pytest.mark.parametrize(("suffix", "least_db"), [("mp4", 42), ("mov", 100), ("mkv", 100)])
def test_the_soundtrack_is_as_good_as_its_container_allows(tmp_path, voice, suffix, least_db):
    rewritten(movie(tmp_path / "a.mp4"), voice, suffix).close()
    wanted = voice.read(48000)
    assert level_db(SoundFile(tmp_path / f"out.{suffix}").read(48000)[: len(wanted)] - wanted, wanted) < -least_db


@pytest.mark.parametrize(("given", "written"), [(32_000, 128_000), (320_000, 160_000)])
def test_lossy_sound_gets_at_least_the_bits_of_one_channel_of_its_source(tmp_path, voice, given, written):
    with av.open(str(tmp_path / "source.mp3"), "w") as output:
        stream = output.add_stream("libmp3lame", 48000, layout="stereo", bit_rate=given)
        frame = av.AudioFrame.from_ndarray(voice.read(48000).T.copy(), "fltp", "mono")
        frame.sample_rate = 48000
        output.mux(stream.encode(frame) + stream.encode())
    write_sound(tmp_path / "out.mp3", voice.pieces(), 48000, SoundFile(tmp_path / "source.mp3"))
    assert SoundFile(tmp_path / "out.mp3").channel_bit_rate == written


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
@pytest.mark.parametrize("suffix", ["flac", "m4a", "mp3", "opus"])
def test_each_sound_format_holds_the_voice_in_step_at_any_rate(tmp_path, speech, suffix, rate):
    sound = soxr.resample(speech, RATE, rate)
    write_sound(tmp_path / f"a.{suffix}", [sound[:777], sound[:0], sound[777:]], rate)
    written = SoundFile(tmp_path / f"a.{suffix}")
    found = written.read(rate)[:, 0]
    assert 0 <= len(found) - len(sound) <= (1024 * rate / written.rate if suffix == "m4a" else 1)
    assert si_sdr(sound, found[: len(sound)]) > 15


@pytest.mark.parametrize("suffix", ["wav", "flac", "m4a", "mp3", "opus"])
def test_extract_writes_each_sound_format_with_the_title_but_not_the_old_loudness(short, tmp_path, suffix):
    with av.open(str(tmp_path / "mix.flac"), "w") as output, av.open(str(short[0])) as source:
        output.metadata.update(title="Café", REPLAYGAIN_TRACK_GAIN="-9 dB")
        stream = output.add_stream("flac", RATE, layout="stereo")
        output.mux(stream.encode(next(source.decode(audio=0))) + stream.encode())
    lipbeam.extract(tmp_path / "mix.flac", tmp_path / f"out.{suffix}", video=short[1], method="linear")
    with av.open(str(tmp_path / f"out.{suffix}")) as written:
        tags = written.metadata | written.streams.audio[0].metadata
    assert tags["title"] == "Café"
    assert "REPLAYGAIN_TRACK_GAIN" not in tags


def test_a_float_recording_above_full_scale_is_turned_down_and_not_clipped(short, tmp_path):
    sound = soundfile.read(short[0])[0]
    soundfile.write(tmp_path / "hot.wav", 8 * sound / np.abs(sound).max(), RATE, "FLOAT")
    lipbeam.extract(tmp_path / "hot.wav", tmp_path / "out.wav", video=short[1], method="linear")
    assert 1 <= np.sum(np.abs(soundfile.read(tmp_path / "out.wav")[0]) > 0.9999) <= 2
    with wave.open(str(tmp_path / "out.wav")) as file:
        assert (file.getsampwidth(), file.getnframes()) == (3, len(sound))


@pytest.mark.parametrize("suffix", ["wav", "flac", "m4a", "mp3", "opus", *VIDEOS])
def test_a_full_disk_is_named_with_the_file_that_met_it(tmp_path, voice, suffix):
    video, out = movie(tmp_path / "a.mp4"), tmp_path / f"out.{suffix}"
    with (
        pytest.raises(lipbeam.LipbeamError, match=f"out.{suffix} cannot be written: the disk that holds .* is full"),
        whole_or_nothing(out) as partial,
        whole_or_nothing(tmp_path / "plot.png"),
    ):
        partial.symlink_to("/dev/full")
        write_video(partial, video, voice, 0) if suffix in VIDEOS else write_sound(partial, voice.pieces(), voice.rate)
    assert list(tmp_path.iterdir()) == [video.path]


@contextmanager
def files_limited_to(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", ["wav", "flac", "m4a", "mp3", "opus", *VIDEOS])
def test_a_disk_that_runs_out_at_the_very_end_leaves_no_output(tmp_path, voice, suffix):
    def write(path):
        write_video(path, video, voice, 0) if suffix in VIDEOS else write_sound(path, voice.pieces(), voice.rate)

    video, whole, out = movie(tmp_path / "a.mp4"), tmp_path / f"whole.{suffix}", tmp_path / f"out.{suffix}"
    write(whole)
    with (
        pytest.raises(lipbeam.LipbeamError, match="the disk that holds"),
        files_limited_to(whole.stat().st_size - 10),
        whole_or_nothing(out) as partial,
    ):
        write(partial)
    assert not out.exists()


WAITING_JOB = """
import argparse, pathlib, sys
from lipbeam.command import run
from lipbeam.media.output import whole_or_nothing

def job(_):
    with whole_or_nothing(pathlib.Path("out.txt")) as partial:
        print(flush=True)
        partial.write_text(sys.stdin.read())

parser = argparse.ArgumentParser()
parser.set_defaults(job=job)
sys.exit(run(parser, [], ""))
"""


@pytest.mark.parametrize(
    ("inherited", "status", "left"), [(signal.SIG_DFL, 128 + signal.SIGHUP, []), (signal.SIG_IGN, 0, ["out.txt"])]
)
def test_a_hangup_leaves_nothing_and_under_nohup_stops_nothing(tmp_path, inherited, status, left):
    with subprocess.Popen(
        [sys.executable, "-c", WAITING_JOB],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, inherited),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGHUP)
    assert process.returncode == status
    assert [path.name for path in tmp_path.iterdir()] == left
