"""Keep the voice of the person on camera."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from lipbeam.errors import LipbeamError
from lipbeam.geometry import Geometry

if TYPE_CHECKING:
    from lipbeam.engine.engine import Engine
    from lipbeam.engine.vision import Vision
    from lipbeam.jobs.extract import extract
    from lipbeam.jobs.vad import detect_speech
    from lipbeam.papers.model import load_model

__all__ = ["Engine", "Geometry", "LipbeamError", "Vision", "detect_speech", "extract", "load_model"]

# Unless this is set before it loads, onnxruntime stores a device identifier and reports its use over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `--help` is quick and a process loads only the parts that it runs.
_HOMES = {
    "Engine": "engine.engine",
    "Vision": "engine.vision",
    "detect_speech": "jobs.vad",
    "extract": "jobs.extract",
    "load_model": "papers.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lipbeam' has no attribute {name!r}")
    return getattr(importlib.import_module(f"lipbeam.{_HOMES[name]}"), name)
