"""The desktop tools, on the generated talker."""

import csv
import re
import shutil

import numpy as np
import pytest
import soundfile
from scipy import signal

from helpers import run_engine, write_movie
from lipbeam import load_model
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.stft import RATE
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import VideoFile
from lipbeam.media.writers import write_video
from lipbeam.speaking.filter import load_speaking
from lipbeam_tools.cli import main
from lipbeam_tools.record import Prompt, record
from lipbeam_tools.report import Report
from lipbeam_tools.training.clips import Entry, read_corpus
from lipbeam_tools.training.split import MAX_FIT_FRAMES, n_frames, split


def tools(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def talking(scene, tmp_path_factory):
    """A video of the talker alone, with their voice; and a folder with the neighbour's voice."""
    folder = tmp_path_factory.mktemp("talking")
    (folder / "voices").mkdir()
    soundfile.write(folder / "voices" / "neighbour.wav", scene.neighbour, RATE)
    soundfile.write(folder / "voice.wav", scene.voice, RATE)
    write_video(folder / "me.mp4", VideoFile(scene.video), SoundFile(folder / "voice.wav"), 0)
    return folder / "me.mp4", folder / "voices"


@pytest.mark.parametrize("own_video", [False, True])
def test_the_demo_prints_a_real_gain_and_leaves_its_files(talking, tmp_path, capsys, own_video):
    assert tools("demo", "-o", tmp_path, *(["--video", talking[0]] if own_video else [])) == 0
    printed = capsys.readouterr().out
    assert ("generated" in printed) != own_video
    assert float(re.search(r"Gain: +(\S+) dB", printed)[1]) > 9
    assert 5 < float(re.search(r"(\S+) dB from the first second", printed)[1]) < 20
    shown = re.findall(r'src="([^"]+)"', (tmp_path / "demo.html").read_text())
    assert shown == ["before.mp4", "after.mp4", "plot.png"]
    assert {"before.wav", "after.wav", "before.mp4", "after.mp4", "plot.png"} <= {p.name for p in tmp_path.iterdir()}


def test_record_shows_its_prompts_and_saves_picture_with_sound(talking, tmp_path, capsys):
    script = (Prompt(2, "Talk."), Prompt(2, "Hush."))
    record(tmp_path / "new" / "me.mp4", f"file:{talking[0]}", f"file:{talking[0]}", script)
    assert re.search(r"\[1/2\] Talk.*\[2/2\] Hush.*in view 100%", capsys.readouterr().out, re.DOTALL)
    assert len(list(VideoFile(tmp_path / "new" / "me.mp4").frames())) == 100
    assert SoundFile(tmp_path / "new" / "me.mp4").read(RATE).std() > 0.01


@pytest.mark.parametrize("missing", ["--camera", "--microphone"])
def test_record_names_a_device_that_cannot_be_read(talking, tmp_path, capsys, missing):
    devices = {"--camera": f"file:{talking[0]}", "--microphone": f"file:{talking[0]}", missing: f"file:{tmp_path}/none"}
    assert tools("record", "-o", tmp_path / "me.mp4", *(f"{name}={value}" for name, value in devices.items())) == 1
    assert "none cannot be read" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_training_on_one_person_skips_bad_clips_keeps_the_better_and_resumes(talking, portrait, tmp_path, capsys):
    folder, cache = tmp_path / "me", tmp_path / "cache"
    folder.mkdir()
    for name in ("a.mp4", "b.MP4", "c.mp4"):
        shutil.copy(talking[0], folder / name)
    (folder / "broken.mp4").write_bytes(b"not a video")
    write_movie(folder / "mute.mp4", [portrait] * 20, np.arange(20) / 25)
    assert tools("train", folder, "-o", tmp_path / "me.npz", "--cache", cache) == 0

    card = (tmp_path / "me.card.md").read_text()
    assert card in capsys.readouterr().out
    assert "broken.mp4 is cut off, damaged" in card
    assert "mute.mp4 has no clear speech" in card
    rows = re.findall(r"\| (\w+) \| ([\d.]+)% \| ([\d.]+)% \| (\w+) \|", card)
    assert len(rows) == 7
    assert all((kept == "shipped") == (float(shipped) > float(ours)) for _, ours, shipped, kept in rows)
    assert float(rows[0][1]) > 85
    assert (load_model(tmp_path / "me.npz").flow.threshold == load_model().flow.threshold) == (rows[1][3] == "shipped")

    stamps = {path: path.stat().st_mtime_ns for path in cache.iterdir()}
    (folder / "a.txt").write_text("1\t2\tspeech\n")  # new labels make that one clip stale
    entries = read_corpus(folder, cache).entries
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items())
    assert [entry.file in stamps for entry in entries] == [False, True, True]
    assert entries[0].load().speech.sum() == pytest.approx(25, abs=1)


def test_training_on_too_little_says_so(talking, tmp_path, capsys):
    shutil.copy(talking[0], tmp_path)
    assert tools("train", tmp_path, "-o", tmp_path / "me.npz", "--cache", tmp_path / "cache") == 1
    assert "add clips that have both speech and pauses" in capsys.readouterr().err
    assert not (tmp_path / "me.npz").exists()


def test_a_huge_corpus_is_sampled_from_every_speaker_and_held_out_by_speaker(tmp_path):
    entries = [Entry(f"s{n % 34}", tmp_path, tmp_path / str(n), 75) for n in range(34_000)]
    parts = split(entries)
    fit, held_out = ({entry.speaker for entry in part} for part in (parts.fit, parts.held_out))
    assert n_frames(parts.fit) <= MAX_FIT_FRAMES
    assert not fit & held_out
    assert len(fit | held_out) == 34


@pytest.fixture(scope="module")
def trained_twice(torch, talking, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for name in ("a.onnx", "b.onnx"):
        options = ["--noise", talking[1], "--effort", 0.003, "--cache", folder]
        assert tools("train", talking[1], "-o", folder / name, *options) == 0
    return folder / "a.onnx", folder / "b.onnx"


def test_a_post_filter_can_be_trained_and_is_the_same_each_time(scene, trained_twice):
    first, second = trained_twice
    assert first.read_bytes() == second.read_bytes()
    assert scene.gain_db(run_engine(scene.microphones, scene.cues, finisher=PostFilter(first))) > 0


@pytest.mark.xfail(reason="two random scenes teach it only to pass the sound", raises=AssertionError)
def test_a_post_filter_separates_after_seconds_of_training(scene, trained_twice):
    assert scene.gain_db(run_engine(scene.microphones, scene.cues, finisher=PostFilter(trained_twice[0]))) > 3


def test_a_speaking_filter_is_fitted_again_without_simulating_again(torch, talking, tmp_path):
    written = []
    for name in ("a.npz", "b.npz"):
        options = ["--noise", talking[1], "--effort", 0.001, "--cache", tmp_path]
        assert tools("train", talking[1], "-o", tmp_path / name, *options) == 0
        written.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("lessons-*/**/*.pkl")})
    assert written[0] == written[1] != {}
    assert np.array_equal(*(load_speaking(tmp_path / name).whole.hidden for name in ("a.npz", "b.npz")))


def test_simulated_scenes_are_evaluated_beside_a_peer(talking, tmp_path):
    layout = ["--voices", talking[1], "--others-db", -6, "--picture-late-ms", 100]
    assert tools("simulate", talking[0].parent, "-o", tmp_path / "scenes", *layout) == 0
    (scene,) = (tmp_path / "scenes").iterdir()
    target, others, voice = (
        soundfile.read(p)[0] for p in (scene / "target.wav", scene / "others.wav", talking[0].with_name("voice.wav"))
    )
    assert others.std() / target.std() == pytest.approx(0.5, abs=0.01)
    assert (signal.correlate(target, voice).argmax() - len(voice)) / RATE == pytest.approx(-0.1, abs=0.02)

    assert tools("evaluate", tmp_path / "scenes", "-o", tmp_path / "report", "--methods", "live", "auxiva") == 0
    rows = {
        row["Method"]: row for row in csv.DictReader((tmp_path / "report" / "summary.csv").read_text().splitlines())
    }
    assert float(rows["unprocessed"]["SIR, dB"]) == pytest.approx(6, abs=1.5)
    assert all(float(rows[method]["Gain, dB"]) > 2 for method in ("live", "auxiva"))
    sources = re.findall(r'<audio [^>]*src="([^"]+)"', (tmp_path / "report" / "report.html").read_text())
    assert len(sources) == 3
    assert all((tmp_path / "report" / source).is_file() for source in sources)


def test_names_in_a_report_stay_text(tmp_path):
    report = Report(tmp_path, "<script>")
    report.table("t", "<b>", ["Scene", "Gain"], [["=1+1<i>", -1.0]])
    report.save()
    assert not re.search("<script>|<b>|<i>", (tmp_path / "report.html").read_text())
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "'=1+1<i>,-1.00"
