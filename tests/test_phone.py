"""A phone's video comes back with the same picture and tags, and with full-band sound in step."""

import av
import numpy as np
import pytest
from scipy import signal

import lipbeam
from helpers import level_db
from lipbeam.audio.stft import RATE
from lipbeam.media.frame import display_matrix
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import VideoFile
from lipbeam_tools.demo.run import in_room
from wide import WIDE, top, with_sibilants

TAGS = {"creation_time": "2024-05-01T10:00:00.000000Z", "com.apple.quicktime.location.ISO6709": "+48.1+011.5/"}
X265 = {"x265-params": "log-level=none:pools=none", "preset": "ultrafast"}


def film(path, pictures, sound):
    with av.open(str(path), "w", container_options={"movflags": "use_metadata_tags"}) as output:
        output.metadata.update(TAGS)
        video = output.add_stream("libx265", 25, X265, width=pictures[0].shape[1], height=pictures[0].shape[0])
        video.codec_tag = "hvc1"
        video.set_display_rotation(-90)
        layout = ("mono", "stereo")[sound.shape[1] - 1]
        audio = output.add_stream("aac", WIDE, layout=layout, bit_rate=160_000 * sound.shape[1])
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound.T, np.float32), "fltp", layout)
        frame.sample_rate, frame.pts = WIDE, 0
        output.mux(audio.encode(frame) + audio.encode())
        for picture in pictures:
            output.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        output.mux(video.encode())
    return path


def picture_of(path):
    with av.open(str(path)) as container:
        stream, tags = container.streams.video[0], {name: container.metadata[name] for name in TAGS}
        packets = [(bytes(p), p.pts * p.time_base) for p in container.demux(stream) if p.size]
        container.seek(0)
        return packets, stream.codec_tag, display_matrix(next(container.decode(stream))), tags


@pytest.mark.parametrize(("n_channels", "suffix"), [(1, "mp4"), (2, "mov")])
def test_a_phones_video_comes_back_whole(scene, short, tmp_path, n_channels, suffix):
    pictures = [np.rot90(picture[::2, ::2]) for _, picture in VideoFile(short[1]).frames()]
    sound = with_sibilants(in_room(scene.voice[: 3 * RATE], np.zeros(3 * RATE))[0])[:, :n_channels]
    source, out = film(tmp_path / f"in.{suffix}", pictures, sound), tmp_path / f"out.{suffix}"
    assert len(lipbeam.extract(source, out)) == (n_channels == 1)
    assert picture_of(out) == picture_of(source)

    written = SoundFile(out)
    assert (written.rate, written.n_channels) == (WIDE, 1)
    start = round((written.start_s - next(VideoFile(out).decoded(0))[0]) * WIDE)
    voice = np.pad(written.read(WIDE)[:, 0], (max(start, 0), 0))[max(-start, 0) :][: len(sound)]
    for ours, theirs in ((voice, sound[:, 0]), (top(voice), top(sound[:, 0]))):
        assert signal.correlate(ours, theirs).argmax() == len(theirs) - 1
        assert abs(level_db(ours, theirs)) < 4
