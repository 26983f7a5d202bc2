"""Tell when each block from a sound card began, and how many it has lost, from the times of the reads."""

import math

from lipbeam.audio.stft import BLOCK, RATE

BLOCK_S = BLOCK / RATE
WINDOW_BLOCKS = 50
MIN_WAIT_S, MAX_WAIT_S = 0.002, 0.025  # a read that takes this long has found no backlog, and met no stall
JUMP_S = 0.03


class CardClock:
    """A read may return late but never early, so the earliest of a few tells the truth."""

    def __init__(self) -> None:
        self.n_lost = self._n_blocks = 0
        self._origin_s = self._earliest_s = self._counted_s = math.inf

    def __call__(self, asked_s: float, read_s: float) -> float:
        self._n_blocks += 1
        origin_s = read_s - self._n_blocks * BLOCK_S
        is_fresh = MIN_WAIT_S < read_s - asked_s < MAX_WAIT_S
        if origin_s < self._origin_s or (is_fresh and origin_s > self._origin_s + JUMP_S):
            self._origin_s = origin_s
        self._earliest_s = min(self._earliest_s, origin_s)
        if self._n_blocks % WINDOW_BLOCKS == 0:
            self.n_lost += round(max(self._earliest_s - self._counted_s, 0) / BLOCK_S)
            self._origin_s = max(self._origin_s, self._earliest_s)
            self._counted_s, self._earliest_s = self._earliest_s, math.inf
        return self._origin_s + (self._n_blocks - 1) * BLOCK_S
