"""Sound devices as PortAudio's blocking calls show them, on simulated time."""

import numpy as np


class SoundServer:
    """Takes a whole period at once, on its own clock. It gives back what it took."""

    rate, capacity, period_s, packet, is_card = 48_000, 1920, 0.01, 480, False

    def __init__(self, ppm=0):
        self.speed, self.listening = 1 + ppm * 1e-6, True
        self.held = self.sent = np.zeros(0, np.float32)
        self.taken, self._n_packets = [], 0

    def run_until(self, time_s):
        n_due = self.packet * (int(time_s * self.speed * self.rate / self.packet) - self._n_packets)
        self._n_packets += n_due // self.packet
        if self.listening:
            taken = np.zeros(n_due, np.float32)
            taken[: len(self.held)] = self.held[:n_due]
            self.held, self.sent = self.held[n_due:], np.concatenate([self.sent, taken])
            self.taken.append(taken)

    def room(self):
        return self.capacity - len(self.held)

    def write(self, samples):
        assert len(samples) <= self.room(), "this would block"
        self.held = np.concatenate([self.held, samples])

    def flush(self):
        self.held = self.held[:0]

    def available(self):
        return len(self.sent)

    def read(self, n_samples):
        samples, self.sent = self.sent[:n_samples], self.sent[n_samples:]
        return samples[None]


class SlowSoundServer(SoundServer):
    """Keeps a period of its own, and takes nothing unless a whole one is there, as PipeWire does."""

    packet = 1024

    def run_until(self, time_s):
        held = self.held
        super().run_until(time_s)
        if len(held) < len(self.taken[-1]):
            self.held, self.taken[-1] = held, 0 * self.taken[-1]


class Host(SoundServer):
    """The USB gadget's ALSA card, with a host that moves a packet each millisecond and gives back what it took.

    The driver reads the ring whether or not anything was written there, and what it has played is zeroed. Its position
    is told, and an underrun or overrun found, only at the end of a period. `n_skipped` counts the samples of sound
    that were written behind that position, and `n_overrun` those that the capture side threw away.
    """

    packet, is_card = 48, True
    capture_period, capture_capacity = 960, 3840

    def __init__(self, ppm=0, phase_s=0.0, period_s=0.0025):
        super().__init__(ppm)
        self.period_s, self._period, self._phase_s = period_s, round(period_s * self.rate), phase_s
        self.n_skipped = self.n_overrun = self._n_read = 0
        self.flush()

    def flush(self):
        self.held, self._is_running = self.held[:0], False
        self._n_written = self._n_played = self._n_told = 0

    def _told_at(self, n_samples):
        """The end of the packet that completes so many periods' worth."""
        return -(-n_samples // self.packet) * self.packet

    def run_until(self, time_s):
        held = self.held
        self.held = held if self._is_running else held[:0]
        super().run_until(time_s + self._phase_s)
        if not self._is_running:
            self.held = held
        elif self.listening:
            self._n_played += len(self.taken[-1])
            self._n_told = self._told_at(self._n_played // self._period * self._period)
            if self._n_told >= self._n_written:
                self.flush()
        if self.available() >= self.capture_capacity:
            self.n_overrun += len(self.sent)
            self.sent, self._n_read = self.sent[:0], 0

    def room(self):
        return self.capacity - (self._n_written - self._n_told)

    def write(self, samples):
        n_behind = max(self._n_played - self._n_written, 0)
        assert len(samples) <= self.room(), "this would block"
        self.n_skipped += np.count_nonzero(samples[:n_behind])
        self.held = np.concatenate([self.held, samples[n_behind:]])
        self._n_written += len(samples)
        self._is_running |= self._n_written >= self._period

    def available(self):
        return (self._n_read + len(self.sent)) // self.capture_period * self.capture_period - self._n_read

    def read(self, n_samples):
        self._n_read += n_samples
        return super().read(n_samples)


class Card(Host):
    """An I2S card, whose DMA moves on sample by sample."""

    packet = 1
