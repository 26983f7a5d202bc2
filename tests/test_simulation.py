"""The simulator of life: its physics, and that its stand-in lips are no better than real ones."""

import numpy as np
import soundfile
from scipy import signal

from helpers import level_db
from lipbeam import Vision
from lipbeam.audio.stft import RATE
from lipbeam.geometry import SPEED_OF_SOUND
from lipbeam.media.sound import SoundFile
from lipbeam.media.video import VideoFile
from lipbeam.speaking.synchrony import fast_part
from lipbeam_tools.simulation.hard_scenes import ClatterSceneMaker, ListenerSceneMaker, abruptness
from lipbeam_tools.simulation.motion import swayed
from lipbeam_tools.simulation.random_scene import SceneMaker
from lipbeam_tools.simulation.room import Room, heard
from lipbeam_tools.simulation.sounds import sound_files, turns, voice
from lipbeam_tools.simulation.sources import Sources
from lipbeam_tools.simulation.stand_in import stand_in_lips, voice_loudness
from lipbeam_tools.training.labels import inside, read_labels


def test_a_head_that_keeps_still_is_plain_convolution():
    rng = np.random.default_rng(0)
    dry, response = signal.resample_poly(rng.standard_normal(RATE), 2, 1), Room().response(20, 1, rng)
    assert level_db(swayed(dry, response, 0, rng) - heard(dry, response), heard(dry, response)) < -50


def test_a_head_that_sways_delays_its_voice_by_the_distance_it_strays():
    times_s, response = np.arange(60 * RATE) / RATE, np.eye(64)[:, [0, 0]]
    wet = swayed(np.cos(2 * np.pi * 500 * times_s), response, 0.015, np.random.default_rng(0))[:, 0]
    phases = np.angle(signal.hilbert(wet) * np.exp(-2j * np.pi * 500 * times_s))[RATE:-RATE]
    assert 0.012 < phases.std() / (2 * np.pi * 500) * SPEED_OF_SOUND < 0.018


def test_a_rival_face_mimes_in_one_scene_and_takes_turns_in_the_next(short):
    sources = Sources([short[0]], [short[0]])
    scenes = [SceneMaker(sources, seed, has_rival=True).people(False) for seed in range(8, 24)]
    mimes = [people[-1] for people in scenes[::2]]
    assert not any(mime.dry.any() for mime in mimes)
    assert np.mean([mime.lips.speech > 0.5 for mime in mimes]) > 0.5
    # The first face may be a listener.
    assert sum(first.speaking.any() and second.speaking.any() for first, second in scenes[1::2]) >= 7


def test_a_listener_sits_alone_before_the_camera_and_mostly_keeps_silent(short):
    sources = Sources([short[0]], [short[0]])
    scenes = [ListenerSceneMaker(sources, seed).people(False) for seed in range(12)]
    assert all(len(people) == 1 and people[0].speaking.any() for people in scenes)
    assert np.mean([people[0].speaking for people in scenes]) < 0.4


def test_clatter_is_more_abrupt_than_the_usual_noise(tmp_path):
    hiss = 0.1 * np.random.default_rng(0).standard_normal(2 * RATE)
    soundfile.write(steady := tmp_path / "steady.wav", hiss, RATE)
    soundfile.write(tmp_path / "knocks.wav", hiss * (np.arange(2 * RATE) % 5000 < 200), RATE)
    sources = Sources([steady], [steady, steady, tmp_path / "knocks.wav"])
    usual, clatter = (
        np.mean([abruptness(maker(sources, seed).noise()[:, 0]) for seed in range(20)])
        for maker in (SceneMaker, ClatterSceneMaker)
    )
    assert clatter > usual + 0.25


def evidence_in(dry, times_s, speech, opening, is_speaking):
    """How well the opening follows the voice at its best lag, and the share of speech that the detector is sure of."""
    loudness = voice_loudness(dry)[::3]
    heard, seen = fast_part(loudness), fast_part(np.interp(np.arange(len(loudness)) * 0.03, times_s, opening))
    return max(np.corrcoef(heard, np.roll(seen, lag))[0, 1] for lag in range(-3, 5)), np.mean(speech[is_speaking] > 0.9)


def test_stand_in_lips_give_no_more_evidence_than_real_ones(corpus, model):
    real, made, rng = [], [], np.random.default_rng(0)
    for video in sorted((corpus / "faces/test").glob("chalearn-*/01.mp4"))[::4][:6]:
        vision = Vision(model)
        cues = [c for time_s, p in VideoFile(video).frames() if time_s < 10 and (c := vision(p, time_s)) and c.faces]
        times_s, speech, opening = np.transpose([(c.time_s, c.faces[0].speech, c.faces[0].opening) for c in cues])
        dry, labels = SoundFile(video).read(RATE)[: 10 * RATE, 0], read_labels(video.with_suffix(".txt"))
        real.append(evidence_in(dry, times_s, speech, opening, inside(labels, times_s)))
    for _ in range(30):
        dry, speaking = voice(sound_files(corpus / "speech/train")[:5], turns(10 * RATE, 30, 0.1, rng), rng)
        lips = stand_in_lips(dry, speaking, *np.zeros((2, len(dry)), bool), rng)
        made.append(evidence_in(dry, np.arange(1000) / 100, lips.speech, lips.opening, speaking[::160]))
    assert (np.mean(made, 0) < np.mean(real, 0)).all()
