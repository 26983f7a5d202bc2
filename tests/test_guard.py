"""The word guard, behind a network that keeps nothing."""

from dataclasses import replace

import numpy as np
import pytest

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER, Context
from lipbeam.audio.guard import WordGuard
from lipbeam.audio.stft import N_BINS

LISTENING = Context(face_seen=1, talker_by_lips=-4, remainder_by_lips=-4, worth_s=16)


def kept(guard, n_frames, beam_level, context):
    """The share of the microphone that comes out in the last frame."""
    spectra = np.zeros((N_SIGNALS, N_BINS), np.complex64)
    spectra[TALKER], spectra[REMAINDER] = beam_level, 1
    for _ in range(n_frames):
        guard(spectra, context, out := np.zeros(N_BINS, np.complex64))
    return out.real.mean() / (1 + beam_level)


@pytest.mark.parametrize(("beam_level", "speech", "is_heard"), [(0.4, 1, True), (0.4, 0, False), (0.1, 1, False)])
def test_a_listener_is_heard_as_soon_as_lips_and_beam_both_stir(beam_level, speech, is_heard):
    guard = WordGuard()
    assert kept(guard, 1000, 0.1, LISTENING) == 0
    share = kept(guard, 5, beam_level, replace(LISTENING, speech=speech))
    assert share > 0.35 if is_heard else share < 0.02


def test_a_listener_whose_lips_were_never_still_is_heard_too():
    guard, smiling = WordGuard(), replace(LISTENING, speech=1)
    assert kept(guard, 1000, 0.1, smiling) < 0.02
    assert kept(guard, 5, 0.4, smiling) > 0.35


def test_the_room_is_shut_out_again_if_the_sound_was_not_theirs():
    guard = WordGuard()
    kept(guard, 1000, 0.1, LISTENING)
    assert kept(guard, 600, 0.4, replace(LISTENING, speech=1)) < 0.02
