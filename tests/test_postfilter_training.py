"""The parts that train the last stage. `test_tools.py` runs them together."""

import numpy as np
import pytest

from lipbeam.audio.finisher import N_SIGNALS, REMAINDER, TALKER, Context
from lipbeam.audio.network import N_STATE
from lipbeam.audio.postfilter_inputs import N_CONTEXT, N_FEATURES, STFT, context_row
from lipbeam.audio.stft import BLOCK, N_BINS, RATE
from lipbeam.engine.talkers import Talkers
from lipbeam.messages import Cues, FaceCue
from lipbeam_tools.postfilter.doubts import hide_lips, is_alone, split_voice
from lipbeam_tools.postfilter.lanes import Lanes


@pytest.fixture
def example(tmp_path):
    """The talker's output is three times the remainder, and is all that is wanted."""
    sound = np.random.default_rng(0).standard_normal(2 * RATE) * np.array([[3], [1], [1], [1], [1], [3]])
    np.savez(
        tmp_path / "0.npz", sound=sound, contexts=np.zeros((200, N_CONTEXT), np.float32), is_excused=np.zeros(200, bool)
    )
    return tmp_path / "0.npz"


def test_the_network_runs_frame_by_frame_as_it_does_in_training(torch):
    from lipbeam_tools.postfilter.network import Network

    network, features, context = Network(), torch.randn(N_FEATURES, 6, N_BINS), torch.randn(6, N_CONTEXT)
    at_once, last = network(features, context, torch.zeros(2, N_STATE), None)
    state = torch.zeros(1, N_STATE)
    for t in range(3, 6):  # the second lane
        raw, state = network.eval()(features[:, [t]], context[[t]], state, None)
        assert torch.allclose(raw[:, 0], at_once[:, t], atol=1e-4)
    assert torch.allclose(state[0], last[1], atol=1e-4)


def test_the_bands_memory_has_the_gradients_of_its_formula(torch):
    from lipbeam_tools.postfilter.network import N_BANDS, Remember

    rates, news = (torch.rand(2, 5, N_BANDS, requires_grad=True) for _ in range(2))
    steps, weights = [torch.rand(2, N_BANDS)], torch.randn(2, 5, N_BANDS)
    for t in range(5):
        steps.append(torch.lerp(steps[-1], news[:, t], rates[:, t]))
    quick, plain = (
        torch.autograd.grad((memory * weights).sum(), (rates, news))
        for memory in (Remember.apply(rates, news, steps[0]), torch.stack(steps[1:], 1))
    )
    assert torch.allclose(torch.stack(quick), torch.stack(plain), atol=1e-5)


def test_training_goes_on_from_its_checkpoint(torch, example, tmp_path, monkeypatch):
    from lipbeam_tools.postfilter import fit

    monkeypatch.setattr(fit, "CHECKPOINT_STEPS", 2)
    trained = fit.fit_network([example], 2, tmp_path / "checkpoint")
    example.unlink()
    resumed = fit.fit_network([example], 2, tmp_path / "checkpoint")
    assert all(map(torch.equal, trained.parameters(), resumed.parameters()))


def test_a_scene_comes_in_a_new_colour_each_time_but_at_one_level(example):
    chunks = next(Lanes([example], 8, np.random.default_rng(0)))
    heard = np.array([chunk.spectra[:, TALKER] + chunk.spectra[:, REMAINDER] for chunk in chunks])
    unit = STFT.analyse(np.random.default_rng(1).standard_normal(RATE, np.float32)).std()
    assert heard.std((1, 2)) == pytest.approx(np.full(8, unit), rel=0.15)
    assert [chunk.wanted_power for chunk in chunks] == pytest.approx([9 / 16] * 8, rel=1e-3)
    assert all(np.allclose(chunk.spectra[:, N_SIGNALS], chunk.spectra[:, TALKER]) for chunk in chunks)
    assert np.log10(heard.var(1)).std(0).mean() > 0.15


def test_hidden_lips_are_what_the_engine_gives_for_a_mask_and_the_decision_stays():
    def told(readable):
        talkers = Talkers(None)
        for n in range(3):
            talkers.see(Cues(n / 25, (FaceCue(0, 0.9, 0.1 * n, None, readable=readable),)))
        return np.array([context_row(talkers.context(False))] * 10_000, np.float32)

    contexts, shown, masked = told(1), told(1), told(0)
    hide_lips(contexts, np.random.default_rng(0))
    is_hidden = (contexts == masked).all(1)
    assert is_hidden.mean() > 0.2
    assert ((contexts == shown).all(1) != is_hidden).all()


def test_at_any_speed_sound_and_context_stay_in_step(tmp_path):
    sound, contexts = np.random.default_rng(0).standard_normal((6, 3 * RATE)), np.zeros((300, N_CONTEXT), np.float32)
    sound[:, : 70 * BLOCK], contexts[70:, 0] = 0, 1
    np.savez(tmp_path / "0.npz", sound=sound, contexts=contexts, is_excused=np.arange(300) >= 70)
    chunks = next(Lanes([tmp_path / "0.npz"], 30, np.random.default_rng(0)))
    starts = np.array(
        [[c.spectra.any((1, 2)).argmax(), c.context[:, 0].argmax(), c.is_excused.argmax()] for c in chunks]
    )
    assert np.ptp(starts, axis=1).max() <= 2
    assert np.ptp(starts[starts[:, 0] > 0, 0]) > 15


def test_a_split_voice_is_shared_between_the_outputs_and_still_adds_up():
    sound = np.random.default_rng(0).standard_normal(3 * RATE) * np.array([[1], [0], [1], [0], [0], [1]])
    split_voice(sound, np.random.default_rng(0))
    assert sound[TALKER] + sound[REMAINDER] == pytest.approx(sound[N_SIGNALS])
    assert sound[REMAINDER, RATE:].var() > 0.05


@pytest.mark.parametrize(("rest", "one_microphone", "expected"), [(0.1, 0, True), (0.1, 1, False), (1, 0, False)])
def test_a_talker_is_alone_before_two_microphones_that_hear_little_else(rest, one_microphone, expected):
    voice, other = np.random.default_rng(0).standard_normal((2, RATE))
    contexts = np.array([context_row(Context(one_microphone=one_microphone))])
    assert is_alone(np.array([voice, rest * other, voice, 0 * voice, 0 * voice, voice]), contexts) is expected


def test_steps_that_follow_one_another_learn_from_different_lanes(torch, example, tmp_path, monkeypatch):
    from lipbeam_tools.postfilter import fit

    used, gradients = [], fit.Shard.gradients
    monkeypatch.setattr(fit.Shard, "gradients", lambda shard, *rest: used.append(shard) or gradients(shard, *rest))
    fit.fit_network([example], 3, tmp_path / "checkpoint")
    assert len(set(used)) == 3 * fit.N_SHARDS


def test_the_optimiser_gets_further_than_adam_on_skewed_inputs(torch):
    from lipbeam_tools.postfilter.soap import Soap

    torch.manual_seed(0)
    skew = torch.linalg.qr(torch.randn(12, 12))[0] * torch.logspace(0, -2, 12)
    answer, quick, plain = torch.randn(5, 12), *(torch.zeros(5, 12, requires_grad=True) for _ in range(2))
    soap, adam = Soap([quick]), torch.optim.Adam([plain], betas=(0.9, 0.98))
    for rate in np.linspace(0.1, 0, 600):
        inputs, noise = skew @ torch.randn(12, 64), 0.03 * torch.randn(5, 64)
        for weight in (quick, plain):
            (weight.grad,) = torch.autograd.grad((((weight - answer) @ inputs + noise) ** 2).sum(), weight)
        soap.descend(rate)
        adam.param_groups[0]["lr"] = rate
        adam.step()
    assert (quick - answer).norm() < 0.5 * (plain - answer).norm()
