"""Where the network has nothing by which to know better, it is held to the decision or to the lips."""

from lipbeam.audio.finisher import Context
from lipbeam.audio.stft import BLOCK, RATE

WATCHING_BLOCKS = 300  # a network that starts beside a grown beam is held to the lips for so long
# The network cannot time a long silence, so it may go on taking still lips for a held note.
LISTENING_BLOCKS, STILL = 700, 0.4  # the longest note that it has met, and the probability of speech for still lips
STIRRING = 0.25  # lips that begin to move let all through, or a first word would be clipped
SURE = 0.7  # that they speak: the sound then overrules the lips, which may be covered unnoticed


class MostGain:
    def __init__(self) -> None:
        self._n_seen = self._n_still = 0

    def __call__(self, context: Context) -> float:
        """Once for each block. Returns the factor on the network's gains."""
        self._n_seen += bool(context.face_seen)
        self._n_still = self._n_still + 1 if context.speech < STILL else 0
        return 1.0 if context.hear_all else min(self._most_kept(context), 1.0) ** 2

    def _most_kept(self, context: Context) -> float:
        if not (context.face_seen or context.has_place):
            return context.keep_voice
        is_newcomer = self._n_seen < WATCHING_BLOCKS and context.worth_s > 2 + self._n_seen * BLOCK / RATE
        if context.is_echo_loose or (is_newcomer and not (context.has_place or context.is_recording)):
            return 2 * context.speech
        if self._n_still > LISTENING_BLOCKS and not context.one_microphone:
            return max(context.speech / STIRRING, (context.speaks - 0.5) / (SURE - 0.5))
        return 1.0
