"""Bring the talker to a usual level, gently, and keep every sample under full scale."""

import math

from lipbeam.audio.limiter import amplify
from lipbeam.kernel import Float32

QUIETEST_DB, LOUDEST_DB = -42.0, -14.0  # speech between these is left alone: call applications do the rest
WANTED_DB = -26.0
MAX_GAIN_DB = 24.0
STEP_DB = 0.03  # per block of speech
LEVEL_BLOCKS, FIRST_BLOCKS = 800, 150  # of speech: behind the level, and before it is believed
VOICED_SHARE = 0.1  # of the microphone's power: less in the output is what is left of the room
NOISE_RISE, ABOVE_NOISE = 1.005, 30.0  # the floor may climb 2 dB a second, and speech is 15 dB above it
CEILING = 0.89  # -1 dB, which leaves room for the resampler's overshoot


class LevelControl:
    def __init__(self, automatic: bool) -> None:
        self.gain_db = 0.0
        self.talker_heard = False
        self._automatic = automatic
        self._wanted_db, self._limit = 0.0, 1.0
        self._noise, self._level, self._n_blocks = 1.0, 0.0, 0

    def __call__(self, block: Float32, power: float, room_power: float, speech: float) -> None:
        """Change the block in place, given its power and the microphone's, and the lips' speech probability."""
        self._noise = min(self._noise * NOISE_RISE, room_power) + 1e-12
        self.talker_heard = speech > 0.5 and power > max(VOICED_SHARE * room_power, ABOVE_NOISE * self._noise)
        before_db = self.gain_db
        if self.talker_heard and self._automatic:
            self._n_blocks = min(self._n_blocks + 1, LEVEL_BLOCKS)
            self._level += (power - self._level) / self._n_blocks
            level_db = 10 * math.log10(self._level)
            if self._n_blocks > FIRST_BLOCKS and not QUIETEST_DB < level_db + self._wanted_db < LOUDEST_DB:
                self._wanted_db = min(WANTED_DB - level_db, MAX_GAIN_DB)
            self.gain_db += min(max(self._wanted_db - self.gain_db, -STEP_DB), STEP_DB)
        self._limit = amplify(block, 10 ** (before_db / 20), 10 ** (self.gain_db / 20), CEILING, self._limit)
