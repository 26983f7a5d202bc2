"""The audio process. The microphones are its clock, and it waits for nothing else."""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from lipbeam.audio.bridge import Sender
from lipbeam.audio.clock import BLOCK_S, CardClock
from lipbeam.audio.level import LevelControl
from lipbeam.audio.postfilter import PostFilter
from lipbeam.audio.resampler import Resampler
from lipbeam.audio.stft import BLOCK, RATE
from lipbeam.devices.sound_card import Capture, Playback
from lipbeam.engine.audio_path import AudioPath, State
from lipbeam.engine.engine import CUE_DELAY_S
from lipbeam.kernel import Float32
from lipbeam.messages import Cues
from lipbeam.service.wiring import METER_RATE, N_TIME_BINS, STATES, TIME_BIN_S, Heard, Wiring

MAX_AGE_S = 0.08  # a block that is older would only delay the call
MAX_FAR_END_BLOCKS = 3
SPEAKER_CUSHION_S = 0.015  # a slip there moves the echo, which costs far more than this delay
RESUMING_BLOCKS = 60
SILENCE = np.zeros(BLOCK, np.float32)


class Voice:
    """From a block of the microphones to a block for the call, with whatever the other parts have sent by then."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring, profile = wiring, wiring.profile
        self.path = AudioPath(profile.geometry, PostFilter(profile.post_filter))
        self._level = LevelControl(profile.level_control)
        self._cues: deque[Cues] = deque()
        self._n_resuming = 0
        if STATES[wiring.meters.state] is not State.PASSING_ROOM:  # a restart must not open the call to the room
            self.path.state, self._n_resuming = State.HOLDING, RESUMING_BLOCKS

    def __call__(self, microphones: Float32, far_end: Float32, time_s: float) -> Float32:
        wiring, meters, path = self._wiring, self._wiring.meters, self.path
        self._cues += wiring.cues_for_audio.receive()
        while self._cues and self._cues[0].time_s + CUE_DELAY_S <= time_s + BLOCK_S:
            path.see(self._cues.popleft())
        for beam in wiring.beams.receive()[-1:]:
            path.steer(beam)
        voice, echo_free = path(microphones, far_end)
        wiring.echo_free.send(Heard(time_s, echo_free.tobytes()))
        if self._n_resuming:
            voice[:], self._n_resuming = 0, self._n_resuming - 1

        power, room_power = float(voice @ voice) / BLOCK, float(echo_free[0] @ echo_free[0]) / BLOCK
        self._level(voice, power, room_power, path.speech)
        meters.state, meters.speech, meters.gain_db = STATES.index(path.state), path.speech, self._level.gain_db
        meters.room_power += METER_RATE * (room_power - meters.room_power)
        meters.voice_power += METER_RATE * (power - meters.voice_power)
        if self._level.talker_heard:
            meters.talker_s = time_s
        return voice


def injected_blocks(wiring: Wiring, sound: Float32) -> Iterator[Float32]:
    """In step with a video that is played in place of the camera."""
    while not 0 < wiring.meters.origin_s < time.monotonic():
        yield np.zeros((2, BLOCK), np.float32)
    position = round((time.monotonic() - wiring.meters.origin_s) / BLOCK_S - 1) * BLOCK
    while True:
        yield sound.take(np.arange(position, position + BLOCK), axis=1, mode="wrap")
        position += BLOCK


def run_audio(wiring: Wiring) -> Iterator[None]:
    profile, meters, voice, clock = wiring.profile, wiring.meters, Voice(wiring), CardClock()
    injected = None if wiring.injected is None else injected_blocks(wiring, wiring.injected)
    card = Capture(profile.microphones, profile.channels, profile.rate)
    same_card = profile.loudspeaker == profile.microphones
    playback = profile.loudspeaker and Playback(profile.loudspeaker, card.rate if same_card else None)
    speaker = playback and Sender(playback, same_card, SPEAKER_CUSHION_S)
    resampler, n_samples, n_overruns = Resampler(card.rate, RATE, 2), card.rate // 100, meters.n_overruns
    far_blocks: deque[bytes] = deque(maxlen=MAX_FAR_END_BLOCKS)
    n_slips = meters.n_speaker_slips
    while True:
        asked_s = time.monotonic()
        samples = card.read(n_samples)
        read_s, cpu_s = time.monotonic(), time.thread_time()
        time_s = clock(asked_s, read_s)
        far_blocks += wiring.far_end.receive()
        far_end = np.frombuffer(bytearray(far_blocks.popleft()), np.float32) if far_blocks else SILENCE
        if speaker:
            speaker(far_end)
            meters.n_speaker_slips = n_slips + speaker.n_slips
        block = voice(next(injected) if injected else resampler(samples), far_end, time_s)
        if read_s - time_s < MAX_AGE_S:
            wiring.voice.send(Heard(time_s, (SILENCE if wiring.mute.muted else block).tobytes()))
        else:
            n_overruns += 1

        cpu_s = time.thread_time() - cpu_s
        meters.block_times[min(int(cpu_s / TIME_BIN_S), N_TIME_BINS - 1)] += 1
        meters.load += METER_RATE * (cpu_s / BLOCK_S - meters.load)
        meters.n_blocks, meters.n_overruns = meters.n_blocks + 1, n_overruns + clock.n_lost
        yield
