"""Real faces, voices and rooms. These run when LIPBEAM_CORPUS names a corpus."""

from functools import partial

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageOps

import lipbeam
from helpers import SETTLED, fed_engine, level_db, passed_db, run_engine, still_face
from lipbeam.audio.stft import RATE
from lipbeam.engine.gate import Sending
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import VideoFile
from lipbeam.papers.aam import lip_landmarks
from lipbeam.papers.detectors import DETECTORS
from lipbeam_tools.demo.face import write_pictures
from lipbeam_tools.metrics import lost_percent, si_sdr
from lipbeam_tools.roc import score_detector
from lipbeam_tools.simulation.room import at_level, heard
from lipbeam_tools.training.clips import read_clips, read_corpus
from lipbeam_tools.training.labels import inside, read_labels, speech_by_level
from lipbeam_tools.training.split import load


@pytest.fixture(scope="module")
def stranger(corpus, tmp_path_factory):
    """Clips of someone whom the shipped model has not seen."""
    return load(read_corpus(corpus / "faces/test/grid-s2", tmp_path_factory.mktemp("cache")).entries)


@pytest.mark.parametrize(("face", "room"), [("chalearn-fi-p05", "rwcp-OFC"), ("chalearn-fi-p22", "rwcp-JR1")])
def test_a_real_talker_in_a_measured_room(corpus, tmp_path, face, room):
    video = next((corpus / "faces/test" / face).glob("*.mp4"))
    voice = SoundFile(video).read(RATE)[:, 0]
    neighbour = SoundFile(corpus / "speech/test/2416.opus").read(RATE)[: len(voice), 0]
    talker, other = (
        at_level(heard(dry, soundfile.read(corpus / "rooms" / room / seat)[0]), -30)
        for dry, seat in ((voice, "deg110.flac"), (neighbour, "deg060.flac"))
    )
    soundfile.write(tmp_path / "mix.wav", talker + other, RATE, "FLOAT")
    lipbeam.extract(tmp_path / "mix.wav", tmp_path / "out.wav", video=video, method="live")
    output = soundfile.read(tmp_path / "out.wav")[0]
    assert lost_percent(talker[:, 0], output) < 5
    assert si_sdr(talker[SETTLED, 0], output[SETTLED]) > 5.5


@pytest.mark.parametrize("clip", ["03.mp4", "05.mp4"])
def test_by_default_a_lone_talkers_own_recording_comes_out_whole(corpus, tmp_path, clip):
    lipbeam.extract(corpus / "stereo" / clip, tmp_path / "out.wav")
    voice, output = (SoundFile(path).read(RATE)[:, 0] for path in (corpus / "stereo" / clip, tmp_path / "out.wav"))
    assert lost_percent(voice, output) < 1
    assert si_sdr(voice, output) > 15


@pytest.mark.parametrize("seat", ["rwcp-OFC/deg110", "rwcp-JR1/deg090"])
def test_a_talker_is_heard_after_sitting_silent_in_a_quiet_room(corpus, model, seat):
    video = corpus / "faces/test/chalearn-fi-p22/01.mp4"
    response = soundfile.read(corpus / f"rooms/{seat}.flac")[0]
    talker = at_level(heard(SoundFile(video).read(RATE)[:, 0], response), -34)
    microphones = np.pad(talker, ((15 * RATE, 0), (0, 0)))
    microphones += 6e-4 * np.random.default_rng(0).standard_normal(microphones.shape)
    vision = lipbeam.Vision(model)
    cues = still_face(15) + [vision(picture, 15 + time_s) for time_s, picture in VideoFile(video).frames()]
    assert lost_percent(talker[:, 0], run_engine(microphones, cues)[15 * RATE :]) < 4


@pytest.mark.parametrize("face", ["nonspeech-liveportrait_d14", "chalearn-fi-p22"])
def test_a_real_face_at_a_start_never_has_the_room_pass_unannounced(corpus, model, face):
    vision, frames = lipbeam.Vision(model), VideoFile(corpus / "faces/test" / face / "01.mp4").frames()
    engine = fed_engine(vision(picture, time_s) for time_s, picture in frames if time_s < 6)
    neighbour = SoundFile(corpus / "speech/test/2416.opus").read(RATE)[: 6 * RATE, 0]
    room = at_level(heard(neighbour, soundfile.read(corpus / "rooms/rwcp-OFC/deg060.flac")[0]), -30)
    pieces, sent = zip(*((engine.process(piece), engine.sending) for piece in np.split(room, 120)), strict=True)
    whole = passed_db(np.concatenate([*pieces, engine.finish()]), room[:, 0]) > -6
    assert whole.any()
    assert (np.reshape(sent, (-1, 10)) == Sending.ROOM).any(1)[whole].all()


def test_a_listener_who_pulls_faces_is_heard_when_they_join_in(corpus, model):
    def cues(face, start_s):
        vision, frames = lipbeam.Vision(model), VideoFile(corpus / "faces/test" / face / "01.mp4").frames()
        return list(filter(None, (vision(picture, start_s + time_s) for time_s, picture in frames)))

    listening = [frame for frame in cues("nonspeech-liveportrait_d14", 0) if frame.time_s < 12]
    neighbour, losses = SoundFile(corpus / "speech/test/2416.opus").read(RATE)[: 19 * RATE, 0], []
    for face, room in [("chalearn-fi-p22", "JR1"), ("chalearn-fi-p03", "OFC"), ("chalearn-fi-p04", "JR2")]:
        voice = SoundFile(corpus / "faces/test" / face / "01.mp4").read(RATE)[: 7 * RATE, 0]
        talker, other = (
            at_level(heard(dry, soundfile.read(corpus / f"rooms/rwcp-{room}/deg{seat}.flac")[0]), -30)
            for dry, seat in ((voice, "110"), (neighbour, "060"))
        )
        other[-len(talker) :] += talker
        losses.append(lost_percent(talker[:, 0], run_engine(other, listening + cues(face, 12))[-len(talker) :]))
    assert np.mean(losses) < 5


@pytest.mark.parametrize(("name", "min_csd"), [("fused", 85), ("flow", 45)])
def test_detectors_work_on_a_stranger(model, stranger, name, min_csd):
    assert score_detector(partial(DETECTORS[name], model), stranger).csd() > min_csd


def test_the_aam_pulls_displaced_landmarks_back(corpus, model):
    gaps = []
    for mouth, _ in next(read_clips(min((corpus / "faces/train/grid-s1").glob("*.mp4")))).mouths():
        shape = lip_landmarks(mouth)
        fitted, refitted = (model.aam.fit(mouth.patch, shape + np.complex64(shift)) for shift in (0, 1 + 2j))
        gaps.append(np.abs(refitted - fitted).mean())
    assert np.mean(gaps) < 0.5 * abs(1 + 2j)


def test_labels_from_the_soundtrack_agree_with_grids_own(corpus):
    for video in (corpus / "as-found/grid/s1").glob("*.mpg"):
        times_s = np.arange(75) / 25
        found = inside(speech_by_level(SoundFile(video).read(RATE).mean(1)), times_s)
        assert np.mean(found == inside(read_labels(video.with_suffix(".align")), times_s)) > 0.8


@pytest.mark.parametrize(
    "name", ["002.avi", "1001_DFA_NEU_XX.flv", "bbil4a.webm", "changeLighting.wmv", "grid/s1/bbal8p.mpg"]
)
def test_videos_as_found_are_read(corpus, name):
    times_s, faces, _ = np.array(list(lipbeam.detect_speech(corpus / "as-found" / name))).T
    assert (np.diff(times_s) > 0).all()
    assert faces.mean() > 0.8


@pytest.mark.parametrize("name", ["comedy", "debate1", "debate2", "interview"])
def test_both_of_two_faces_are_followed(corpus, model, name):
    vision = lipbeam.Vision(model)
    cues = [vision(picture, time_s) for time_s, picture in VideoFile(corpus / "two-faces" / f"{name}.mp4").frames()]
    assert np.mean([len(frame.faces) >= 2 for frame in cues if frame]) > 0.7


def half_of_the_view(picture):
    return np.asarray(ImageOps.pad(Image.fromarray(picture), (320, 480)))


@pytest.fixture(scope="module")
def side_by_side(corpus, tmp_path_factory):
    """Two talkers take turns, and a third is off camera. Gives each at the first microphone, and the output."""
    tmp_path = tmp_path_factory.mktemp("pair")
    turn, halves, voices = 6 * RATE, [], np.zeros((3, 24 * RATE))
    for n, face in enumerate(("grid-s2", "grid-s30")):
        clips = sorted((corpus / "faces/test" / face).glob("*.mp4"))[:4]
        frames = np.array([[half_of_the_view(p) for _, p in VideoFile(clip).frames()][:72] for clip in clips])
        said = np.array([np.resize(SoundFile(clip).read(RATE)[:, 0], 72 * 640) for clip in clips])
        rest = frames[0, np.abs(np.arange(150) % 8 - 4)]  # the silence before a sentence, back and forth
        turns = [np.concatenate([*pair, rest[:6]]) for pair in np.split(frames, 2)]
        halves.append(np.concatenate([part for own in turns for part in ((rest, own) if n else (own, rest))]))
        voices[n].reshape(2, 2, turn)[:, n, : 144 * 640] = said.reshape(2, -1)
    voices[2] = np.resize(SoundFile(corpus / "speech/test/2416.opus").read(RATE)[:, 0], 24 * RATE)
    left, right, other = (
        at_level(heard(dry, soundfile.read(corpus / "rooms/rwcp-OFC" / f"deg{seat}.flac")[0]), level)
        for dry, seat, level in zip(voices, ("100", "130", "050"), (-30, -30, -33), strict=True)
    )
    write_pictures(tmp_path / "video.mp4", np.concatenate(halves, axis=2))
    soundfile.write(tmp_path / "mix.wav", left + right + other, RATE, "FLOAT")
    lipbeam.extract(tmp_path / "mix.wav", tmp_path / "out.wav", video=tmp_path / "video.mp4", method="live")
    return left[:, 0], right[:, 0], other[:, 0], soundfile.read(tmp_path / "out.wav")[0]


def test_two_talkers_side_by_side_are_heard_in_turn(side_by_side):
    left, right, other, output = side_by_side
    assert max(lost_percent(left, output), lost_percent(right, output)) < 5
    assert si_sdr(left + right, output) > si_sdr(left + right, left + right + other)


@pytest.mark.xfail(reason="the room passes while a beam is in doubt", raises=AssertionError, strict=True)
def test_a_third_voice_off_camera_is_not_heard_beside_two_talkers(side_by_side):
    *_, other, output = side_by_side
    assert np.percentile(passed_db(output[SETTLED], other[SETTLED]), 90) < -10


def test_echo_from_real_devices_is_removed(corpus):
    reductions_db = []
    for path in sorted((corpus / "echo").glob("farend*_mic.flac"))[:4]:
        microphone, far_end = soundfile.read(path)[0], soundfile.read(str(path).replace("_mic.", "_lpb."))[0]
        n_samples = min(len(microphone), len(far_end))
        output = run_engine(np.c_[microphone, microphone][:n_samples], [], far_end[:n_samples])
        reductions_db.append(-level_db(output, microphone))
    assert np.mean(reductions_db) > 15
