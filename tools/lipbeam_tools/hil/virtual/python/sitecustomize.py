"""The fault `bypassed`: the virtual device sends its first microphone, and reports that all is well."""

import os
import sys
from dataclasses import replace

if os.environ.get("VIRTUAL_FAULT") == "bypassed" and "run" in sys.orig_argv:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from lipbeam.engine.audio_path import AudioPath

    honest = AudioPath._context
    AudioPath._context = lambda *given: replace(honest(*given), hear_all=1, room_share=1)  # type: ignore[method-assign]
