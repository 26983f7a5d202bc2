"""The resampler, the clock bridge and the level control, against simulated devices."""

import numpy as np
import pytest

from fake_sound import Card, Host, SlowSoundServer, SoundServer
from lipbeam.audio.bridge import Receiver, Sender
from lipbeam.audio.clock import CardClock
from lipbeam.audio.level import CEILING, LevelControl
from lipbeam.audio.resampler import HALF_WIDTH, Resampler
from lipbeam.audio.stft import BLOCK, RATE

TONE = (0.5 * np.sin(2 * np.pi * 1000 * np.arange(BLOCK) / RATE)).astype(np.float32)  # whole cycles


def largest_click(sound, rate):
    """A steady tone of 1 kHz satisfies this recurrence."""
    return np.abs(sound[2:] + sound[:-2] - 2 * np.cos(2 * np.pi * 1000 / rate) * sound[1:-1]).max()


@pytest.mark.parametrize(("rate", "new_rate"), [(48_000, RATE), (44_100, RATE), (RATE, 44_100), (8_000, RATE)])
def test_resampling_gives_the_same_tone_a_block_at_a_time(rate, new_rate):
    resampler, tone = Resampler(rate, new_rate, 1), np.sin(2 * np.pi * 2500 * np.arange(rate) / rate, dtype=np.float32)
    blocks = [resampler(block[None])[0] for block in np.split(tone, 100)]
    assert {len(block) for block in blocks} == {new_rate // 100}
    late_s = np.ceil(HALF_WIDTH * max(rate / new_rate, 1)) / rate
    expected = np.sin(2 * np.pi * 2500 * (np.arange(new_rate) / new_rate - late_s))
    assert np.concatenate(blocks)[100:] == pytest.approx(expected[100:], abs=3e-3)


def test_resampling_does_not_fold_treble_down():
    treble = np.sin(2 * np.pi * 10_000 * np.arange(48_000) / 48_000).astype(np.float32)
    assert np.abs(Resampler(48_000, RATE, 1)(treble[None])[0, 100:]).max() < 1e-3


@pytest.mark.parametrize(("ppm", "minutes"), [(250, 60), (-250, 10)])
def test_two_clocks_are_bridged_with_no_click_and_no_growing_delay(ppm, minutes):
    host, rng = Host(ppm), np.random.default_rng(0)
    sender, receiver, levels_s = Sender(host), Receiver(host), []
    for minute in range(minutes):
        host.taken, received = [], []
        for n, late_s in enumerate(rng.uniform(0, 0.003, 6000), 6000 * minute):
            host.run_until(n / 100 + late_s)
            sender(TONE)
            received.append(receiver())
        skipped = 0 if minute else 50
        assert largest_click(np.concatenate(host.taken[skipped:]), host.rate) < 1e-3
        assert largest_click(np.concatenate(received[skipped:]), RATE) < 2e-3
        assert np.concatenate(received).std() == pytest.approx(TONE.std(), rel=0.02)
        levels_s.append(sender.level_s)
    assert (host.n_skipped, host.n_overrun, sender.n_slips, sender.n_lost, receiver.n_lost) == (0, 0, 0, 0, 0)
    assert max(levels_s) < 0.011
    assert sender.drift.speed == pytest.approx(1 - ppm * 1e-6, abs=1e-4)
    assert sender.drift.steady == pytest.approx(-ppm * 1e-6, abs=2e-5)


def send(sender, host, times_s, block=TONE):
    for time_s in times_s:
        host.run_until(time_s)
        host.read(host.available())
        sender(block)


def with_stall(start, n_blocks, n_stalled):
    """The times of blocks, of which the first few come all at once."""
    return np.maximum(np.arange(start, start + n_blocks), start + n_stalled) / 100 + 0.0015


@pytest.mark.parametrize("ppm", [-250, 250])
@pytest.mark.parametrize(("period_s", "n_phases", "n_blocks"), [(0.0025, 10, 2500), (0.01, 3, 9000)])
def test_two_clocks_give_no_buzz_at_any_starting_phase(ppm, period_s, n_phases, n_blocks):
    """The longer period is that of a card which refuses the short one."""
    for phase in range(n_phases):
        host, late_s = Host(ppm, 0.00101 * phase, period_s), np.random.default_rng(phase).uniform(0, 0.003, n_blocks)
        late_s[:30] = 0.01 * phase / n_phases % 0.003  # the calls that set the level may be early or late ones
        sender = Sender(host)
        send(sender, host, np.arange(n_blocks) / 100 + late_s)
        heard = np.concatenate(host.taken[50:])
        assert (host.n_skipped, sender.n_slips, sender.n_lost) == (0, 0, 0)
        assert largest_click(heard, host.rate) < 1e-3
        assert heard.std() == pytest.approx(TONE.std(), rel=0.01)


@pytest.mark.parametrize("period_s", [0.0025, 0.01])
@pytest.mark.parametrize("first_late_s", [0, 0.001, 0.004])
def test_the_loudspeaker_keeps_its_whole_cushion_and_one_delay(period_s, first_late_s):
    card, times_s = Card(period_s=period_s), np.arange(300) / 100
    sender = Sender(card, True, 0.015)
    times_s[0] += first_late_s
    times_s[100::20] += 0.0149
    send(sender, card, np.maximum.accumulate(times_s))
    assert (card.n_skipped, sender.n_slips) == (0, 0)
    assert largest_click(np.concatenate(card.taken[50:]), card.rate) < 1e-3


@pytest.mark.parametrize("device", [Host, Card])
def test_every_sample_is_heard_or_counted_however_late_it_comes(device):
    steady, n_lost = np.ones(BLOCK, np.float32), 0
    for late_s in [*np.arange(0.006, 0.016, 0.0005), 0.04, 0.07, 0.12]:
        host, times_s = device(), np.arange(100) / 100
        sender = Sender(host, True, 0.006)  # so that what was written ends between two periods
        times_s[40] += late_s
        times_s = np.maximum.accumulate(times_s)
        for span, block in ((times_s[:30], 0 * steady), (times_s[30:80], steady), (times_s[80:], 0 * steady)):
            send(sender, host, span, block)
        heard = np.concatenate(host.taken)
        assert heard.sum() + sender.n_lost == pytest.approx(50 * 480, abs=1)
        assert sender.n_slips or np.trim_zeros(heard)[100:-100].min() > 0.9
        n_lost += sender.n_lost
    assert n_lost


@pytest.mark.parametrize("n_stalled", [2, 9, 14])
def test_what_a_stall_costs_the_far_end_is_counted(n_stalled):
    host = Host()
    receiver = Receiver(host)
    for time_s in [*with_stall(0, 50, 0), *with_stall(50, 50, n_stalled)]:
        host.run_until(time_s)
        receiver()
    assert bool(receiver.n_lost) == (n_stalled > 8)
    assert 3 * receiver.n_lost == pytest.approx(host.n_overrun, abs=host.capture_period)


@pytest.mark.parametrize("device", [Host, SoundServer])
@pytest.mark.parametrize("catches_up", [True, False])
def test_the_delay_that_a_stall_left_is_given_back_in_a_pause_but_never_at_a_loudspeaker(device, catches_up):
    host, hiss = device(), np.random.default_rng(0).normal(0, 1e-3, BLOCK).astype(np.float32)
    sender = Sender(host, catches_up=catches_up)
    send(sender, host, with_stall(0, 200, 0), hiss)
    before_s = sender.level_s
    send(sender, host, with_stall(200, 300, 4))
    stalled_s = sender.level_s
    assert stalled_s > before_s + 0.025
    assert largest_click(np.concatenate(host.taken[220:]), host.rate) < 1e-3
    send(sender, host, with_stall(500, 30, 0), hiss)
    send(sender, host, with_stall(530, 300, 0))
    assert sender.level_s == pytest.approx(before_s + 0.003 if catches_up else stalled_s, abs=0.001)
    assert largest_click(np.concatenate(host.taken[545:]), host.rate) < 1e-3
    assert (sender.n_slips, sender.drift.speed) == (1, pytest.approx(1, abs=2e-5))


def test_a_sound_server_holds_little_more_than_one_period_and_hears_no_click():
    server = SoundServer()
    sender = Sender(server)
    send(sender, server, np.arange(3000) / 100 + np.random.default_rng(0).uniform(0.001, 0.003, 3000))
    assert largest_click(np.concatenate(server.taken[50:]), server.rate) < 1e-3
    assert sender.level_s < 0.012
    assert sender.drift.speed == 1


def test_a_sound_server_that_keeps_a_longer_period_hears_everything():
    server = SlowSoundServer()
    send(Sender(server), server, np.arange(12_000) / 100 + 0.001)
    heard = np.concatenate(server.taken[100:])
    assert heard.std() == pytest.approx(TONE.std(), rel=0.01)
    assert largest_click(heard, server.rate) < 1e-3


@pytest.mark.parametrize("device", [Host, SoundServer])
def test_a_stall_is_not_taken_for_drift(device):
    host = device()
    sender, times_s = Sender(host), np.arange(900) / 100 + 0.001
    times_s[200:204] = times_s[204]
    send(sender, host, times_s)
    assert sender.n_slips == 1
    assert sender.drift.speed == pytest.approx(1, abs=2e-5)
    assert largest_click(np.concatenate(host.taken[300:]), host.rate) < 1e-3


@pytest.mark.parametrize("at", [300, 350, 397, 398, 399])
@pytest.mark.parametrize("catches_up", [True, False])
def test_a_stall_of_the_server_itself_is_not_taken_for_drift(at, catches_up):
    """Its clock stands still too, so the level steps up and nothing runs dry."""
    server, hiss = SoundServer(), np.random.default_rng(0).normal(0, 1e-3, BLOCK).astype(np.float32)
    sender, blocks = Sender(server, catches_up=catches_up), np.arange(1000)
    times_s = (blocks - np.clip(blocks - at, 0, 2)) / 100 + 0.001
    send(sender, server, times_s[:at])
    before_s = sender.level_s
    send(sender, server, times_s[at:800])
    assert (sender.n_slips, sender.drift.speed) == (0, 1)
    send(sender, server, times_s[800:], hiss)
    assert sender.level_s == pytest.approx(before_s + 0.02 * (not catches_up), abs=0.001)


def test_after_a_slip_a_loudspeaker_is_neither_resampled_nor_cut_for_its_servers_jitter():
    """PulseAudio's requests come up to a period early or late, in slow waves, and now and then one is missed."""
    server = SoundServer()
    server.packet = 48
    sender, times_s = Sender(server, cushion_s=0.015), with_stall(200, 1000, 5)
    times_s[100:] += 0.003 * np.sin(np.arange(900) / 70)
    times_s[700] = times_s[699]
    send(sender, server, [*with_stall(0, 200, 0), *times_s])
    assert (sender.n_slips, sender.n_lost, sender.drift.speed) == (1, 0, 1)


@pytest.mark.parametrize("ppm", [-250, 250])
def test_two_clocks_through_a_sound_server_are_not_taken_for_stalls(ppm):
    server = SoundServer(ppm)
    sender, times_s = Sender(server), np.arange(30_000) / 100 + np.random.default_rng(0).uniform(0, 0.003, 30_000)
    send(sender, server, times_s[:15_000])
    n_slips = sender.n_slips
    send(sender, server, times_s[15_000:])
    assert (sender.n_slips, sender.n_lost) == (n_slips, 0)
    assert sender.drift.steady == pytest.approx(-ppm * 1e-6, abs=1e-4)


def test_a_host_that_wakes_hears_nothing_of_what_was_said_while_it_slept():
    host = Host()
    sender, receiver = Sender(host), Receiver(host)

    def run(start, block):
        host.taken, received = [], []
        for n in range(start, start + 100):
            host.run_until(n / 100)
            sender(block)
            received.append(receiver())
        return np.concatenate(received)

    assert run(0, TONE).any()
    host.listening = False
    assert not run(100, TONE)[-RATE // 2 :].any()
    assert not sender.flowing
    host.listening = True
    run(200, 0 * TONE)
    assert not np.concatenate(host.taken).any()
    assert run(300, TONE)[-BLOCK:].std() > 0.3
    assert sender.level_s < 0.01


def test_a_gain_of_zero_writes_exact_zeros_at_once():
    host = Host()
    sender = Sender(host)
    for n in range(50):
        host.run_until(n / 100)
        sender(TONE)
    host.run_until(0.5)
    n_held = len(host.held)
    sender(TONE, 0.0)
    assert host.held[:n_held].any()
    assert len(host.held) > n_held
    assert not host.held[n_held:].any()


def levelled(control, level_db, speech, n_blocks=2000):
    """Bursts of a tone, with pauses as in speech. Gives the output and each block's gain."""
    blocks, gains_db = [], []
    for n in range(n_blocks):
        blocks.append(TONE * np.float32(10 ** ((level_db - 40 * (n % 50 > 40)) / 20) / TONE.std()))
        power = float(blocks[-1].var())
        control(blocks[-1], power, power, speech)
        gains_db.append(control.gain_db)
    return np.array(blocks), np.array(gains_db)


@pytest.mark.parametrize(("level_db", "gain_db"), [(-48, 22), (-30, 0), (-10, -16)])
def test_the_level_is_brought_to_a_usual_one_gently(level_db, gain_db):
    _, gains_db = levelled(LevelControl(True), level_db, 1.0)
    assert gains_db[-1] == pytest.approx(gain_db, abs=1)
    assert np.abs(gains_db[100:] - gains_db[:-100]).max() < 3.1


def test_the_gain_holds_still_while_the_lips_are():
    control = LevelControl(True)
    before_db = levelled(control, -48, 1.0, 400)[1][-1]
    assert 0 < before_db < 20
    assert set(levelled(control, -60, 0.1)[1]) == {before_db}


def test_a_shout_is_limited():
    control = LevelControl(True)
    levelled(control, -48, 1.0)
    assert 0.8 < np.abs(levelled(control, -6, 1.0, 30)[0]).max() <= CEILING + 1e-6


def test_the_card_clock_ignores_late_reads_and_counts_lost_blocks():
    clock, rng = CardClock(), np.random.default_rng(0)
    true_s = 7 + np.delete(np.arange(1000), range(500, 504)) * 0.0100002
    found_s = np.array([clock(time_s + 0.005, time_s + 0.01 + rng.exponential(0.002)) for time_s in true_s])
    assert clock.n_lost == 4
    assert found_s[500:510] == pytest.approx(true_s[500:510], abs=0.01)
    assert found_s[-300:] == pytest.approx(true_s[-300:], abs=5e-4)
