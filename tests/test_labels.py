import numpy as np
import pytest

from lipbeam import LipbeamError
from lipbeam.audio.stft import RATE
from lipbeam_tools.training.labels import label_file, read_labels, speech_by_level


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b"1.0\t2.0\tspeech\n3.0\t4.5\tspeech\n"),
        ("a.txt", b"\xef\xbb\xbf1,0\t2,0\r\n\r\n3,0\t4,5\thello there\r\n"),
        ("a.txt", b"3 4.5 b\n1 1.4 a\n\\\t100.0\t900.0\n1.6 2 a\n2 3 Silence\n5 5 point"),
        ("a.txt", b'"1"\t"2"\t"speech"\n"2"\t"3"\t"sil"\n"3"\t"4.5"\t""\n'),
        ("a.align", b"0 25000 sil\n25000 37500 bin\n37500 38000 sp\n38000 50000 blue\n75000 112500 now\n"),
    ],
)
def test_label_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert np.array(read_labels(label_file(tmp_path / "a.mp4"))) == pytest.approx(np.array([(1, 2), (3, 4.5)]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1\t2\tx\nhello there\n", "line 2"),
        (b"2\t1\tx\n", "2 to 1 s"),
        (b"1000\t2000\tmilliseconds\n", "not a span of the clip"),
        ("1\t2\tx\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_unclear_label_files_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(LipbeamError, match=cause):
        read_labels(tmp_path / "a.txt", duration_s=10)


def test_speech_is_found_by_its_level_and_steady_noise_is_not_guessed_at():
    noise = np.random.default_rng(0).standard_normal(6 * RATE)
    times_s = np.arange(len(noise)) / RATE
    loud = (abs(times_s - 1.5) < 0.5) | (abs(times_s - 2.5) < 0.3) | (abs(times_s - 4.5) < 0.5)
    found = speech_by_level(noise * np.where(loud, 0.1, 0.001))
    assert np.array(found) == pytest.approx(np.array([(1, 2.8), (4, 5)]), abs=0.03)
    assert speech_by_level(noise) is None
