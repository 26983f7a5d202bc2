import numpy as np
import pytest
from scipy import linalg, signal

from helpers import level_db
from lipbeam.audio.convolver import Convolver
from lipbeam.audio.echo import without_echo
from lipbeam.audio.mel import mel_edges_hz, mfccs
from lipbeam.audio.stft import BLOCK, RATE, Stft, hann
from lipbeam.separation.causal_fit import LOOK_AHEAD, first_microphone, fit_taps
from lipbeam.separation.history import FRAME, N_BINS
from lipbeam.separation.iva import talker_filter
from lipbeam_tools.metrics import si_sdr, sir
from lipbeam_tools.simulation.room import Room, heard


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("n_samples", [1, 700, 4096])
def test_stft_round_trip(rng, n_samples):
    sound, stft = rng.standard_normal((2, n_samples)).astype(np.float32), Stft(hann(512), 128)
    assert stft.synthesise(stft.analyse(sound), n_samples) == pytest.approx(sound, abs=1e-5)


def test_convolver_matches_scipy_before_and_after_new_taps(rng):
    sound = rng.standard_normal((2, 30 * BLOCK)).astype(np.float32)
    first, second = rng.standard_normal((2, 2, 5 * BLOCK)).astype(np.float32)
    convolver, out = Convolver(first), []
    for n, block in enumerate(np.split(sound, 30, axis=1)):
        if n == 15:
            convolver.change_to(second)
        out.append(convolver(block))
    for taps, span in ((first, slice(15 * BLOCK)), (second, slice(16 * BLOCK, 30 * BLOCK))):
        assert np.concatenate(out)[span] == pytest.approx(
            signal.fftconvolve(sound, taps, axes=1).sum(0)[span], abs=1e-3
        )


def test_the_closed_form_matches_a_generalised_eigensolver(rng):
    samples = rng.standard_normal((2, 2, 9)) + 1j * rng.standard_normal((2, 2, 9))
    others, talker = (x @ x.conj().T for x in samples)
    stacks = (np.float32([[m[0, 0].real], [m[1, 1].real], [m[0, 1].real], [m[0, 1].imag]]) for m in (others, talker))
    demixing = linalg.eigh(others, talker)[1].conj().T
    assert talker_filter(*stacks)[:, 0] == pytest.approx(np.linalg.inv(demixing)[0, 0] * demixing[0], abs=1e-4)


def test_a_filter_within_the_look_ahead_is_fitted_exactly(rng):
    wanted = np.zeros((2, FRAME))
    wanted[:, :300] = rng.standard_normal((2, 300))
    spectra = np.fft.rfft(np.roll(wanted, -LOOK_AHEAD, axis=1))[:, :N_BINS].astype(np.complex64)
    covariance = np.float32([[1], [2], [0.6], [0]]).repeat(N_BINS, 1)
    assert fit_taps(spectra, covariance, first_microphone())[:, :400] == pytest.approx(wanted[:, :400], abs=0.03)


def test_mfccs_ignore_level_and_the_mel_scale_is_the_usual_one(scene):
    voice = scene.talker.astype(np.float32)
    assert mfccs(voice / 100) == pytest.approx(mfccs(voice), abs=1e-2)
    assert np.diff(1127 * np.log1p(mel_edges_hz(12) / 700)) == pytest.approx(2840 / 13, abs=0.1)


def test_sir_ignores_filtering_but_not_the_other_source(rng):
    talker, other = rng.standard_normal((2, 40000))
    output = signal.lfilter([0.6, 0.8], 1, talker) + 0.1 * other
    assert sir(talker, other, output) == pytest.approx(20, abs=0.5)
    assert si_sdr(talker, 3 * talker + 0.3 * other) == pytest.approx(20, abs=0.2)


def test_the_simulated_room_has_the_bearing_and_decay_that_it_was_given(rng):
    response = Room(rt60_s=0.5, mic_spacing_m=0.2).response(40, 1, rng)
    lead = np.diff(np.abs(response).argmax(0)[::-1])[0]
    assert lead == pytest.approx(0.2 * np.sin(np.radians(40)) / 343 * RATE, abs=1)
    decay_db = 10 * np.log10(np.cumsum(response[::-1, 0] ** 2)[::-1])
    assert 0.35 < 60 / (decay_db[1600] - decay_db[4000]) * 0.15 < 0.55


def echo_of(far_end, delay_ms, bearing_deg, rng):
    late = np.pad(far_end, (RATE * delay_ms // 1000, 0))[: len(far_end)]
    return heard(late, Room().response(bearing_deg, 0.3, rng)).T.astype(np.float32)


@pytest.mark.parametrize("delay_ms", [0, 130, 490])
def test_echo_is_cancelled_at_any_delay(scene, rng, delay_ms):
    echo = echo_of(scene.neighbour, delay_ms, 60, rng)
    left = without_echo(echo, scene.neighbour.astype(np.float32))
    assert all(level_db(left[mic, -4 * RATE :], echo[mic, -4 * RATE :]) < -25 for mic in (0, 1))


def test_the_near_voice_survives_double_talk(scene, rng):
    echo = echo_of(scene.neighbour, 40, 60, rng)[:1]
    near = (scene.talker * echo.std() / scene.talker.std() / 3).astype(np.float32)
    left = without_echo(echo + near, scene.neighbour.astype(np.float32))[0]
    assert si_sdr(near[5 * RATE :], left[5 * RATE :]) > 12


@pytest.mark.parametrize("new_delay_ms", [40, 300])
def test_the_canceller_recovers_from_a_changed_path(scene, rng, new_delay_ms):
    before, after = echo_of(scene.neighbour, 40, 60, rng), echo_of(scene.neighbour, new_delay_ms, -30, rng)
    echo = np.hstack([before[:, : 8 * RATE], after[:, 8 * RATE :]])
    left = without_echo(echo, scene.neighbour.astype(np.float32))
    assert level_db(left[:, 13 * RATE :], echo[:, 13 * RATE :]) < -18


def test_a_far_end_that_is_never_heard_changes_next_to_nothing(scene):
    near = scene.talker[None].astype(np.float32)
    assert si_sdr(near[0], without_echo(near, scene.neighbour.astype(np.float32))[0]) > 20
